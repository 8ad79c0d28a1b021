"""Stand-ins for hosted models, which refuse what each provider documents that it refuses.

Each model thinks, calls its last tool until it has a result, and then says `ANSWER`.
"""

import hashlib
import json
import re

from loopback import RefusedError

ANSWER = '{"said": "done"}'
ARGUMENTS = {"order_id": "4821"}


def require(holds, message, status=400):
    if not holds:
        raise RefusedError(message, status)


def signature(*signed):
    return hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).hexdigest()


def spend(thinking, limit):
    """Return the tokens that a reply takes, and whether it is whole. Thinking counts against the limit."""
    return min(thinking + 10, limit), thinking + 10 <= limit


def check_tools(tools):
    require(not re.search(r'"type": "[A-Z]', json.dumps(tools)), "Invalid schema for function: 'OBJECT' is not valid")


def claude(body, thinking=100):
    tools, messages = body.get("tools"), body["messages"]
    check_tools(tools)
    blocks = [block for message in messages for block in message["content"]]
    require(all(block.get("text") != "" for block in blocks), "text content blocks must be non-empty")
    for place, message in enumerate(messages):
        first = message["content"][0]
        if first["type"] == "thinking":
            bound = signature(body.get("system"), tools, messages[:place], first["thinking"])
            require(first["signature"] == bound, "Invalid `signature`. The block is bound to a different conversation.")
    tokens, whole = spend(thinking, body["max_tokens"])
    thought = {"type": "thinking", "thinking": "Mail bo@example.com"}
    content = [thought | {"signature": signature(body.get("system"), tools, messages, thought["thinking"])}]
    stop = "end_turn" if whole else "max_tokens"
    if whole and tools and blocks[-1]["type"] != "tool_result":
        content.append({"type": "text", "text": ""})
        content.append({"type": "tool_use", "id": "toolu_1", "name": tools[-1]["name"], "input": ARGUMENTS})
        stop = "tool_use"
    elif whole:
        content.append({"type": "text", "text": ANSWER})
    usage = {"input_tokens": 1000, "output_tokens": tokens}
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage}


def responses(body, thinking=100, has_breakpoints=True):
    tools, items = body.get("tools"), body["input"]
    check_tools(tools)
    require(not {"max_tokens", "messages", "response_format"} & set(body), "Unknown parameter")
    require(has_breakpoints or "prompt_cache_options" not in body, "prompt_cache_options is not supported")
    for before, item in zip([{}, *items], items, strict=False):
        if item.get("type") == "reasoning":
            require(item.get("encrypted_content") == "sealed", "Items are not persisted when `store` is false", 404)
        if item.get("type") == "function_call" and "id" in item:
            require(before.get("type") == "reasoning", "Item was provided without its required 'reasoning' item")
    tokens, whole = spend(thinking, body["max_output_tokens"])
    sealed = {"encrypted_content": "sealed"} if "reasoning.encrypted_content" in body.get("include", ()) else {}
    output = [{"type": "reasoning", "id": "rs_1", "summary": [], **sealed}]
    if whole and tools and items[-1].get("type") != "function_call_output":
        call = {"call_id": "call_a", "name": tools[-1]["name"], "arguments": json.dumps(ARGUMENTS)}
        output.append({"type": "function_call", "id": "fc_1", **call})
    elif whole:
        output.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]})
    cut = {} if whole else {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return {"status": "completed", "output": output, "usage": {"input_tokens": 1000, "output_tokens": tokens}} | cut


def chat(body, thinking=100, of_message=None, of_call=None, prompt_tokens=1000):
    tools = body.get("tools")
    check_tools(tools)
    tokens, whole = spend(thinking, body.get("max_tokens") or body["max_completion_tokens"])
    message = {"role": "assistant", "content": ANSWER if whole else ""} | (of_message or {})
    if whole and tools and body["messages"][-1]["role"] != "tool":
        function = {"name": tools[-1]["function"]["name"], "arguments": json.dumps(ARGUMENTS)}
        message |= {
            "content": "",
            "tool_calls": [{"id": "c", "type": "function", "function": function, **(of_call or {})}],
        }
    choice = {"message": message, "finish_reason": "stop" if whole else "length"}
    return {"choices": [choice], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": tokens}}


def openai_chat(body, thinking=100):
    require("max_tokens" not in body, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    require("tools" not in body, "Function tools with reasoning_effort are not supported. Use /v1/responses instead.")
    return chat(body, thinking)


def openai(request, thinking=100, **model):
    if request.path.endswith("/responses"):
        return responses(request.body, thinking, **model)
    return openai_chat(request.body, thinking)


def deepseek(request, thinking=100):
    body = request.body
    require(body["model"] != "deepseek-chat", "Model Not Exist")
    require(body.get("response_format", {}).get("type") != "json_schema", "This response_format type is unavailable")
    for message in body["messages"]:
        if message["role"] == "assistant":
            require("reasoning_content" in message, "The `reasoning_content` must be passed back to the API.")
    return chat(body, thinking, of_message={"reasoning_content": "Let me see."})


def gemini(request, thinking=100):
    for message in request.body["messages"]:
        for call in message.get("tool_calls", [])[:1]:
            signed = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            require(
                signed in ("signed", "skip_thought_signature_validator"), "Function call is missing a thought_signature"
            )
    return chat(request.body, thinking, of_call={"extra_content": {"google": {"thought_signature": "signed"}}})


def ollama(request, trained_for=32768, refuses=True):
    """Version 0.24, or with `refuses=False` one before 0.12.6. A word is a token."""
    body = request.body
    if request.path == "/api/show":
        return {"model_info": {"general.architecture": "llama", "llama.context_length": trained_for}}
    words = sum(len((message["content"] or "").split()) for message in body["messages"])
    if request.path == "/v1/chat/completions":
        return chat(body, prompt_tokens=min(words, 4096)) | {"system_fingerprint": "fp_ollama"}
    context = min(body["options"].get("num_ctx", 4096), trained_for)
    require(
        words <= context or body.get("truncate", True) or not refuses, "the input length exceeds the context length"
    )
    message = {"role": "assistant", "content": ANSWER, "thinking": "Let me see."}
    for call in (call for one in body["messages"] for call in one.get("tool_calls", [])):
        require(isinstance(call["function"]["arguments"], dict), "cannot unmarshal string into arguments")
    if body.get("tools") and body["messages"][-1]["role"] != "tool":
        message["tool_calls"] = [{"function": {"name": body["tools"][-1]["function"]["name"], "arguments": ARGUMENTS}}]
    return {"message": message, "done_reason": "stop", "prompt_eval_count": min(words, context), "eval_count": 10}
