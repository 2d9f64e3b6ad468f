"""Structured output. The schema is asked for in the prompt and checked here, so it works on any provider."""

import json
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import SystemMessage

from agentcli.messages import text_of
from agentcli.middleware.base import Middleware, ModelHandler, reply_in
from agentcli.middleware.output_schema import OutputSchema
from agentcli.models.chat import ChatModel


class Schema(Middleware):
    def __init__(self, schema: OutputSchema) -> None:
        self._schema = schema

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        system = SystemMessage("\n\n".join(filter(None, [request.system_prompt, self._schema.instruction])))
        guide = {"answer_schema": self._schema.json} if isinstance(request.model, ChatModel) else {}
        response = await handler(request.override(system_message=system, model_settings=request.model_settings | guide))
        reply = reply_in(response)
        about = reply.response_metadata
        if reply.tool_calls or reply.invalid_tool_calls or about.get("fault") or about.get("finish_reason") == "length":
            return response
        try:
            reply.content = self._schema.checked(text_of(reply))
            response.structured_response = json.loads(reply.content)
        except ValueError as error:
            about["fault"] = (
                f"The answer does not fit the schema: {' '.join(str(error).split())}.\nReply with only the JSON."
            )
        return response
