"""An HTTP handler with hooks, which says how many requests its instance has had."""

from componentize_py_types import Ok
from wit_world import exports
from wit_world.exports.hooks import Cause
from wit_world.imports import types


class IncomingHandler(exports.IncomingHandler):
    requests = 0

    def handle(
        self, request: types.IncomingRequest, response_out: types.ResponseOutparam
    ) -> None:
        IncomingHandler.requests += 1
        response = types.OutgoingResponse(types.Fields())
        body = response.body()
        types.ResponseOutparam.set(response_out, Ok(response))
        with body.write() as stream:
            text = f"{request.path_with_query()} {IncomingHandler.requests}"
            stream.blocking_write_and_flush(text.encode())
        types.OutgoingBody.finish(body, None)


class Hooks(exports.Hooks):
    def start(self) -> None:
        print("started", flush=True)

    def shutdown(self, cause: Cause) -> None:
        print("shut down", flush=True)
