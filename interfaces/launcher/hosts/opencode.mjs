import "./redirect.mjs";

export const Libctx = async () => ({});
