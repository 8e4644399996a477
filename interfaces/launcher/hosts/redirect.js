// Runs inside opencode or pi. It sends their model calls to the proxy, and leaves other requests alone.
function redirect({ proxy, openai, anthropic }) {
  const route = /\/(chat\/completions|responses|messages)$/;
  const { fetch, WebSocket } = globalThis;

  function proxied(input, options) {
    const url = URL.canParse(input.url ?? input) && new URL(input.url ?? input);
    const ending = url && url.pathname.match(route)?.[1];
    const method = options?.method ?? input.method;
    if (!ending || method?.toUpperCase() !== "POST" || url.href.startsWith(proxy)) return null;
    // Other services have a route called messages too.
    if (ending === "messages" && !new Headers(options?.headers ?? input.headers).has("anthropic-version")) return null;
    if (openai) return `${ending === "messages" ? `${anthropic}/v1` : openai}/${ending}${url.search}`;
    return `${proxy}/${url.protocol.slice(0, -1)}/${url.host}${url.pathname}${url.search}`;
  }

  globalThis.fetch = Object.assign((input, options) => {
    const url = proxied(input, options);
    return fetch(url ? (input.url ? new Request(url, input) : url) : input, options);
  }, fetch);

  // A model call over a WebSocket would go around the proxy. When it fails, the host uses HTTP.
  if (WebSocket) {
    globalThis.WebSocket = class extends WebSocket {
      constructor(url, ...rest) {
        if (/\/responses(\?|$)/.test(url)) throw new Error("libctx run takes model calls over HTTP only.");
        super(url, ...rest);
      }
    };
  }
}
