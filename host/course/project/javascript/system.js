// Signals, sleep and files, on the interfaces in `wit`. You need not change this file.

import { subscribeDuration } from "wasi:clocks/monotonic-clock@0.2.0";
import { getDirectories } from "wasi:filesystem/preopens@0.2.0";
import { poll } from "wasi:io/poll@0.2.0";
import { exit } from "winddown:lifecycle/process@0.1.0";
import { Listener } from "winddown:lifecycle/signals@0.1.0";

export { dieBy } from "winddown:lifecycle/signals@0.1.0";
export { exit };

/** @typedef {import("winddown:lifecycle/signals@0.1.0").Signal} Signal */

/** @type {{ listener: Listener, handle: (signal: Signal) => void }[]} */
const handlers = [];

/**
 * Runs a program. As in Node, an error that nothing catches is printed, and the status is 1.
 * @param {() => void} program
 */
export function run(program) {
  try {
    program();
  } catch (error) {
    console.error(String(error));
    exit(1);
  }
}

/**
 * Like `process.on("SIGINT", handle)`. The handler runs during `sleep`.
 * @param {Signal} signal
 * @param {(signal: Signal) => void} handle
 */
export function onSignal(signal, handle) {
  handlers.push({ listener: new Listener([signal]), handle });
}

/** @param {number} milliseconds */
export function sleep(milliseconds) {
  const timer = subscribeDuration(BigInt(milliseconds) * 1_000_000n);
  while (!timer.ready()) {
    const signalled = handlers.map(({ listener }) => listener.subscribe());
    poll([timer, ...signalled]);
    signalled.forEach((pollable) => pollable[Symbol.dispose]());
    for (const { listener, handle } of handlers) {
      const signal = listener.next();
      if (signal) handle(signal);
    }
  }
  timer[Symbol.dispose]();
}

/** The folder that the scenario grants. Names are relative to it. */
const folder = () => getDirectories()[0][0];

/** @param {string} name */
export function readFile(name) {
  const file = folder().openAt({}, name, {}, { read: true });
  const decoder = new TextDecoder();
  let text = "";
  for (let offset = 0n; ; ) {
    const [bytes, ended] = file.read(4096n, offset);
    text += decoder.decode(bytes, { stream: !ended });
    offset += BigInt(bytes.length);
    if (ended) break;
  }
  file[Symbol.dispose]();
  return text;
}

/**
 * Opens a file for writing, and empties it if it is there already.
 * @param {string} name
 */
export function createFile(name) {
  const file = folder().openAt({}, name, { create: true, truncate: true }, { write: true });
  let offset = 0n;
  return {
    /** @param {string} text */
    write(text) {
      for (let bytes = new TextEncoder().encode(text); bytes.length > 0; ) {
        const written = file.write(bytes, offset);
        offset += written;
        bytes = bytes.slice(Number(written));
      }
    },
    sync: () => file.sync(),
    close: () => file[Symbol.dispose](),
  };
}

/**
 * @param {string} from
 * @param {string} to
 */
export function rename(from, to) {
  const data = folder();
  data.renameAt(from, data, to);
}
