// Does three jobs and then waits. After a stop signal it finishes the job in hand.

import { getArguments } from "wasi:cli/environment@0.2.0";
import { subscribeDuration } from "wasi:clocks/monotonic-clock@0.2.0";
import { getDirectories } from "wasi:filesystem/preopens@0.2.0";
import { ready } from "winddown:lifecycle/process@0.1.0";
import { Listener } from "winddown:lifecycle/signals@0.1.0";
import { Task } from "winddown:lifecycle/work@0.1.0";

/**
 * Replaces the file whole, so that no crash can leave half of it.
 * @param {number} job
 */
function save(job) {
  const [[data]] = getDirectories();
  const draft = data.openAt({}, "done.new", { create: true, truncate: true }, { write: true });
  const bytes = new TextEncoder().encode(`${job}\n`);
  for (let written = 0n; written < bytes.length; ) {
    written += draft.write(bytes.subarray(Number(written)), written);
  }
  draft.sync();
  draft[Symbol.dispose]();
  data.renameAt("done.new", data, "done");
}

export const run = {
  run() {
    const careless = getArguments().includes("careless", 1);
    const stop = new Listener(["terminate", "interrupt"]);
    const stopping = stop.subscribe();
    ready();

    for (let job = 1; job <= 3 && !stopping.ready(); job++) {
      const task = new Task(`job ${job}`);
      subscribeDuration(200_000_000n).block();
      if (careless && stopping.ready()) {
        return; // A bug for the fuzzer to find: the job in hand is dropped.
      }
      save(job);
      Task.finish(task);
      console.log(`job ${job} is done`);
    }

    stopping.block();
    console.log(`stopped cleanly after ${stop.next()}`);
  },
};
