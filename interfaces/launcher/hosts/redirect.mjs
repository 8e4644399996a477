// Runs inside opencode or pi. Calls in the three formats go to the proxy. Other JSON goes to its own server,
// unchanged, unless the proxy says that it is a model call over the budget.
const { proxy, check, openai, anthropic } = JSON.parse(process.env.LIBRARY_OF_CONTEXT_RUN);
const { fetch, WebSocket } = globalThis;

// The proxy's error response, or null if the request may be sent.
export async function refusal(path, body) {
  const response = await fetch(check + path, { method: "POST", body });
  return response.ok ? null : response;
}

function proxied(url, headers) {
  const ending = url.pathname.match(/\/(chat\/completions|responses|responses\/compact|messages)$/)?.[1];
  // Other services have a route called messages too.
  if (!ending || (ending === "messages" && !headers.has("anthropic-version"))) return null;
  if (openai) return `${ending === "messages" ? `${anthropic}/v1` : openai}/${ending}${url.search}`;
  return `${proxy}/${url.protocol.slice(0, -1)}/${url.host}${url.pathname}${url.search}`;
}

globalThis.fetch = Object.assign(async (input, options) => {
  const address = String(input.url ?? input);
  const isPost = (options?.method ?? input.method)?.toUpperCase() === "POST";
  if (!isPost || !URL.canParse(address) || address.startsWith(proxy)) return fetch(input, options);

  const url = new URL(address);
  const headers = new Headers(options?.headers ?? input.headers);
  const target = proxied(url, headers);
  if (target) return fetch(input.url ? new Request(target, input) : target, options);

  const body = headers.get("content-type")?.includes("json") && (options?.body ?? (await input.clone?.().text()));
  const canSendTwice = typeof body === "string" || ArrayBuffer.isView(body);
  return (canSendTwice && (await refusal(url.pathname, body))) || fetch(input, options);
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
