// An HTTP handler that says how many requests its instance has had.

import { Fields, OutgoingBody, OutgoingResponse, ResponseOutparam } from "wasi:http/types@0.2.12";

let requests = 0;

export const incomingHandler = {
  /**
   * @param {import("wasi:http/types@0.2.12").IncomingRequest} request
   * @param {ResponseOutparam} out
   */
  handle(request, out) {
    requests += 1;
    const response = new OutgoingResponse(new Fields());
    const body = response.body();
    ResponseOutparam.set(out, { tag: "ok", val: response });
    const stream = body.write();
    stream.blockingWriteAndFlush(new TextEncoder().encode(`${request.pathWithQuery()} ${requests}`));
    stream[Symbol.dispose]();
    OutgoingBody.finish(body, undefined);
  },
};
