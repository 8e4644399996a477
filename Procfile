redis: exec libctx supervise redis
dispatcher: exec libctx supervise dispatch
worker: exec libctx supervise work
governor: export LIBRARY_OF_CONTEXT_REDIS_URL="${LIBRARY_OF_CONTEXT_REDIS_URL:-$(libctx redis --url)}"; exec libctx serve --metrics-port "${LIBRARY_OF_CONTEXT_METRICS_PORT:-9464}"
