// Reads a UI message stream from stdin with the AI SDK's own schema and reader,
// and prints the message that it makes, with any errors, as one line of JSON.
//
//	convoy-render --format ai-sdk | node ai-sdk.mjs PACKAGE
//
// PACKAGE is ai, or an alias of it, and is looked for from the working directory.
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import { pathToFileURL } from "node:url";

const path = createRequire(process.cwd() + "/").resolve(process.argv[2] ?? "ai");
const { parseJsonEventStream, readUIMessageStream, uiMessageChunkSchema } = await import(pathToFileURL(path));

const stream = parseJsonEventStream({ stream: Readable.toWeb(process.stdin), schema: uiMessageChunkSchema }).pipeThrough(
  new TransformStream({
    transform(chunk, next) {
      if (!chunk.success) {
        console.error(chunk.error.message);
        process.exit(1);
      }
      next.enqueue(chunk.value);
    },
  }),
);

let message;
const errors = [];
for await (message of readUIMessageStream({ stream, onError: (error) => errors.push(error.message) }));
console.log(JSON.stringify({ ...message, errors }));
