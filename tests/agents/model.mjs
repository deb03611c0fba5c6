// A scripted model server that speaks the four providers' wire protocols.
//
// A script is a function from a request to one step:
//   {say: TEXT}  {answer: OBJECT}  {shell: COMMAND}  {read: PATH}  {write: PATH}  {tool: NAME, input: OBJECT}
//   {fail: "key" | "limit" | "model" | "credit" | "size"}  {hang: true}
// Every reply counts 100 input tokens, 60 of them cached, and 20 output tokens.

import { execFileSync } from "node:child_process";
import { createServer } from "node:http";
import https from "node:https";

export async function serve(script) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const chunks = [];
    for await (const chunk of incoming) chunks.push(chunk);
    const protocol = protocols.find(({ path }) => incoming.url.includes(path));
    if (!protocol || incoming.url.includes("count_tokens")) return response.writeHead(404).end();

    const body = JSON.parse(Buffer.concat(chunks));
    const results = protocol.results(body).map((result) => strings(result).join("\n"));
    // `prompt` is what a provider's cache sees, in its order.
    const prompt = strings(protocol.prompt(body), ["id", "cache_control"]).join("\n");
    const headers = incoming.rawHeaders.join("\n");
    const request = { text: strings(body).join("\n"), prompt, results, tools: protocol.tools(body), headers };
    requests.push(request);
    const step = script(request);
    if (step.hang) return;
    if (step.fail) {
      const [status, error, headers] = protocol.failures[step.fail](Math.floor(Date.now() / 1000) + (step.seconds ?? 7200));
      response.writeHead(status, { "content-type": "application/json", ...headers });
      return response.end(JSON.stringify({ type: "error", error }));
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of protocol.reply(action(step, protocol, request), `id_${requests.length}`, body)) {
      if (event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  await new Promise((listening) => server.listen(0, "0.0.0.0", listening));
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}

/** Anthropic's token endpoint, reached as an HTTPS proxy. Each refresh token works once. */
export async function serveTokens() {
  const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com"];
  const request = "req -x509 -newkey rsa:2048 -nodes -keyout -".split(" ");
  const pem = execFileSync("openssl", [...request, ...subject], { encoding: "utf8", stdio: "pipe" });
  const spent = [];
  const tls = https.createServer({ key: pem, cert: pem }, async (incoming, response) => {
    const chunks = [];
    for await (const chunk of incoming) chunks.push(chunk);
    if (!incoming.url.endsWith("/oauth/token")) return response.writeHead(404).end();
    const token = JSON.parse(Buffer.concat(chunks)).refresh_token;
    const isReused = spent.includes(token);
    const n = spent.push(token);
    const fresh = { access_token: `access-${n}`, refresh_token: `refresh-${n}`, expires_in: 28_800, scope: "user:inference user:profile" };
    response.writeHead(isReused ? 400 : 200, { "content-type": "application/json" });
    response.end(JSON.stringify(isReused ? { error: "invalid_grant" } : fresh));
  });
  const proxy = createServer().on("connect", (_, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    tls.emit("connection", socket);
  });
  await new Promise((listening) => proxy.listen(0, "127.0.0.1", listening));
  const certificate = pem.slice(pem.indexOf("-----BEGIN CERTIFICATE"));
  return { url: `http://127.0.0.1:${proxy.address().port}`, certificate, spent, close: () => proxy.close() };
}

function action(step, protocol, request) {
  if (step.shell) return protocol.shell(step.shell);
  if (step.write) return protocol.write(step.write);
  if (step.read) return protocol.read(step.read);
  if (step.answer && request.tools.includes("StructuredOutput")) return { tool: "StructuredOutput", input: step.answer };
  return step.answer ? { say: JSON.stringify(step.answer) } : step;
}

function strings(value, except = []) {
  if (typeof value === "string") return [value];
  const fields = value && typeof value === "object" ? Object.entries(value) : [];
  return fields.flatMap(([key, field]) => (except.includes(key) ? [] : strings(field, except)));
}

const anthropic = {
  path: "/v1/messages",
  // The first system block is a header for billing.
  prompt: (body) => [body.tools, body.system.slice(1), body.messages],
  results: (body) => body.messages.flatMap((message) => message.content).filter((block) => block.type === "tool_result"),
  tools: (body) => (body.tools ?? []).map((tool) => tool.name),
  shell: (command) => ({ tool: "Bash", input: { command } }),
  write: (file_path) => ({ tool: "Write", input: { file_path, content: "x\n" } }),
  read: (file_path) => ({ tool: "Read", input: { file_path } }),
  reply: ({ say, tool, input }, id, { model }) => [
    {
      type: "message_start",
      message: {
        ...{ id, type: "message", role: "assistant", model, content: [], stop_reason: null },
        usage: { input_tokens: 40, cache_read_input_tokens: 60, output_tokens: 1 },
      },
    },
    {
      type: "content_block_start",
      index: 0,
      content_block: tool ? { type: "tool_use", id: `toolu_${id}`, name: tool, input: {} } : { type: "text", text: "" },
    },
    {
      type: "content_block_delta",
      index: 0,
      delta: tool ? { type: "input_json_delta", partial_json: JSON.stringify(input) } : { type: "text_delta", text: say },
    },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: tool ? "tool_use" : "end_turn" }, usage: { output_tokens: 20 } },
    { type: "message_stop" },
  ],
  failures: {
    key: () => [401, { type: "authentication_error", message: "invalid api key" }],
    credit: () => [400, { type: "invalid_request_error", message: "You have reached your specified API usage limits." }],
    size: () => [400, { type: "invalid_request_error", message: "prompt is too long: 250000 tokens > 200000 maximum" }],
    model: () => [404, { type: "not_found_error", message: "model: nonesuch" }],
    limit: (reset) => [
      429,
      { type: "rate_limit_error", message: "Rate limit exceeded" },
      {
        "retry-after": 7200,
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": reset,
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-overage-status": "rejected",
        "anthropic-ratelimit-unified-5h-utilization": "1.0",
        "anthropic-ratelimit-unified-5h-reset": reset,
      },
    ],
  },
};

const openaiFailures = {
  credit: () => [400, { type: "invalid_request_error", message: "You have reached your specified API usage limits." }],
  size: () => [400, { type: "invalid_request_error", code: "context_length_exceeded", message: "Your input exceeds the context window." }],
  key: () => [401, { type: "invalid_request_error", code: "invalid_api_key", message: "invalid api key" }],
  model: () => [404, { type: "invalid_request_error", code: "model_not_found", message: "The model does not exist" }],
};

const responses = {
  path: "/v1/responses",
  prompt: (body) => [body.tools, body.instructions, body.input],
  results: (body) => body.input.filter((item) => item.type?.endsWith("call_output")),
  tools: (body) => (body.tools ?? []).flatMap((tool) => tool.tools ?? [tool]).map((tool) => tool.name ?? tool.type),
  shell: (cmd) => ({ tool: "exec_command", input: { cmd } }),
  write: (path) => responses.shell(`apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+x\n*** End Patch\nEND`),
  read: (path) => responses.shell(`cat '${path}'`),
  reply: ({ say, tool, input }, id) => [
    { type: "response.created", response: { id } },
    {
      type: "response.output_item.done",
      item: tool
        ? { type: "function_call", call_id: id, name: tool, arguments: JSON.stringify(input) }
        : { type: "message", role: "assistant", id, content: [{ type: "output_text", text: say }] },
    },
    {
      type: "response.completed",
      response: {
        id,
        usage: { input_tokens: 100, input_tokens_details: { cached_tokens: 60 }, output_tokens: 20, total_tokens: 120 },
      },
    },
  ],
  failures: {
    ...openaiFailures,
    limit: (resets_at) => [429, { type: "usage_limit_reached", message: "limit", plan_type: "plus", resets_at }],
  },
};

const gemini = {
  path: ":streamGenerateContent",
  prompt: (body) => [body.tools, body.systemInstruction, body.contents],
  results: (body) => body.contents.flatMap((content) => content.parts).filter((part) => part.functionResponse),
  tools: (body) => (body.tools ?? []).flatMap((tool) => tool.functionDeclarations ?? []).map((tool) => tool.name),
  shell: (command) => ({ tool: "run_shell_command", input: { command } }),
  write: (file_path) => ({ tool: "write_file", input: { file_path, content: "x\n" } }),
  read: (file_path) => ({ tool: "read_file", input: { file_path } }),
  reply: ({ say, tool, input }) => [
    {
      candidates: [
        {
          content: { role: "model", parts: [tool ? { functionCall: { name: tool, args: input } } : { text: say }] },
          finishReason: "STOP",
        },
      ],
      usageMetadata: { promptTokenCount: 100, cachedContentTokenCount: 60, candidatesTokenCount: 20, totalTokenCount: 120 },
    },
  ],
  failures: {
    key: () => [401, { code: 401, status: "UNAUTHENTICATED", message: "invalid api key" }],
    credit: () => [400, { code: 400, status: "FAILED_PRECONDITION", message: "You have reached your specified API usage limits." }],
    size: () => [400, { code: 400, status: "INVALID_ARGUMENT", message: "The input token count exceeds the maximum number of tokens allowed." }],
    model: () => [404, { code: 404, status: "NOT_FOUND", message: "models/nonesuch is not found" }],
    limit: () => [
      429,
      {
        ...{ code: 429, status: "RESOURCE_EXHAUSTED", message: "Quota exceeded" },
        details: [
          {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            violations: [{ quotaId: "GenerateRequestsPerDayPerProjectPerModel" }],
          },
        ],
      },
    ],
  },
};

const chatCompletions = {
  path: "/v1/chat/completions",
  prompt: (body) => [body.tools, body.messages],
  results: (body) => body.messages.filter((message) => message.role === "tool"),
  tools: (body) => (body.tools ?? []).map((tool) => tool.function.name),
  shell: (command) => ({ tool: "bash", input: { command } }),
  write: (filePath) => ({ tool: "write", input: { filePath, content: "x\n" } }),
  read: (filePath) => ({ tool: "read", input: { filePath } }),
  reply: ({ say, tool, input }, id) => {
    const call = { index: 0, id, type: "function", function: { name: tool, arguments: JSON.stringify(input) } };
    const usage = { prompt_tokens: 100, prompt_tokens_details: { cached_tokens: 60 }, completion_tokens: 20, total_tokens: 120 };
    return [
      { id, choices: [{ index: 0, delta: { role: "assistant", ...(tool ? { tool_calls: [call] } : { content: say }) } }] },
      { id, choices: [{ index: 0, delta: {}, finish_reason: tool ? "tool_calls" : "stop" }], usage },
      "[DONE]",
    ];
  },
  failures: {
    ...openaiFailures,
    limit: (reset) => [
      429,
      { code: "rate_limit_exceeded", message: "Rate limit exceeded" },
      { "retry-after": reset - Math.floor(Date.now() / 1000) },
    ],
  },
};

const protocols = [anthropic, responses, gemini, chatCompletions];
