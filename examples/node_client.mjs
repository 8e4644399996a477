// A governed conversation from Node, over the socket of `libctx serve`. It needs no packages.
//
//     node examples/node_client.mjs SOCKET

import { request } from "node:http";
import { basename, dirname } from "node:path";
import { json } from "node:stream/consumers";

const socket = process.argv[2] ?? process.env.LIBRARY_OF_CONTEXT_SOCKET;
if (!socket) {
  console.error("Pass the socket that `libctx serve` printed, or set LIBRARY_OF_CONTEXT_SOCKET.");
  process.exit(2);
}
process.chdir(dirname(socket)); // A socket's address ends at about 100 bytes.

async function call(route, body) {
  const response = await new Promise((resolve, reject) => {
    request({ socketPath: basename(socket), path: route, method: "POST" }, resolve)
      .on("error", reject)
      .end(JSON.stringify(body));
  });
  const result = await json(response);
  if (response.statusCode !== 200) throw new Error(`${result.error}: ${result.message}`);
  return result;
}

// Put your provider's call here. This stand-in knows only what the request holds.
async function model(messages) {
  if (!messages.at(-1).content.includes("?")) return "Noted.";
  return JSON.stringify(messages).match(/locker code is \d+/)?.[0] ?? "I don't know.";
}

const thread = { namespace: "node-example", thread_id: `chat-${Date.now()}`, token_budget: 600 };

async function turn(input) {
  const prepared = await call("/context/prepare", { ...thread, input, system_prompt: "Be brief." });
  const reply = await model(prepared.messages);
  await call("/context/commit", { ...thread, reply });
  console.log(`${prepared.token_count} of ${prepared.token_budget} tokens: ${reply}`);
}

await turn("My locker code is 4711.");
for (let day = 1; day <= 20; day++) {
  await turn(`On day ${day} the crew walked ${day + 5} km along the coast, and it rained until the evening.`);
}
await turn("What is my locker code?");
