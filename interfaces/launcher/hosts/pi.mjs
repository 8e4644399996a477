import { refusal } from "./redirect.mjs";

export default (pi) => {
  const { tools } = JSON.parse(process.env.LIBRARY_OF_CONTEXT_RUN);
  pi.registerMcpServer?.("libctx", { url: tools, exposure: "direct" });

  // Bedrock's client does not use fetch. Only its requests have a modelId.
  pi.on("before_provider_request", async ({ payload }, context) => {
    if (!payload.modelId) return;
    const asSent = (_, value) => (value instanceof Uint8Array ? Buffer.from(value).toString("base64") : value);
    const refused = await refusal(`/model/${payload.modelId}/converse-stream`, JSON.stringify(payload, asSent));
    if (!refused) return;
    context.abort(); // pi shows an extension's error, but would still send the request.
    throw new Error((await refused.json()).error.message);
  });
};
