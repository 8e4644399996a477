redis: exec libctx redis
dispatcher: exec libctx supervise dispatch
worker: exec libctx supervise work
governor: exec libctx serve --redis-url "${LIBRARY_OF_CONTEXT_REDIS_URL:-$(libctx redis --url)}" --metrics-port "${LIBRARY_OF_CONTEXT_METRICS_PORT:-9464}"
