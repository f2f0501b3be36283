// An agent on the OpenAI Agents SDK, whose tools and answer all pass through Picket.
import { resolve } from "node:path";
import { Agent, MCPServerStreamableHttp, run, setOpenAIAPI, setTracingDisabled } from "@openai/agents";

const { PICKET_URL, PICKET_HOST_KEY, OPENAI_MODEL } = process.env;
const [folder, task] = process.argv.slice(2);
if (!PICKET_URL || !task) {
  console.error("usage: node --env-file DATA/env/host.env agent.js FOLDER TASK");
  process.exit(2);
}
setOpenAIAPI("chat_completions"); // which local model servers speak too
setTracingDisabled(true); // a trace would hold the draft before Picket has judged it

async function picket(path, key, body) {
  const headers = { Authorization: `Bearer ${key}` };
  return (await fetch(PICKET_URL + path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

// Trusted code says what the work is about. Nothing that the model writes can widen it.
const dir = resolve(folder);
const flow = await picket("/v1/flows", PICKET_HOST_KEY, { agent: "assistant", principal: "me", scope: { dir }, task });
if (!flow.token) throw new Error(flow.error ?? flow.message);

const tools = new MCPServerStreamableHttp({
  url: `${PICKET_URL}/mcp`,
  requestInit: { headers: { Authorization: `Bearer ${flow.token}` } },
  clientSessionTimeoutSeconds: 60, // longer than a tool's own timeout
});
await tools.connect();
try {
  const instructions = `You look after the files in ${dir}.\n${flow.instructions}`;
  const agent = new Agent({ name: "assistant", instructions, model: OPENAI_MODEL, mcpServers: [tools] });
  let input = [{ role: "user", content: task }];
  let decision;
  do {
    const draft = await run(agent, input);
    decision = await picket("/v1/answers", flow.token, { answer: draft.finalOutput });
    input = [...draft.history, { role: "user", content: decision.message }];
  } while (decision.outcome === "correct"); // the dispatcher bounds the corrections
  console.log(decision.answer ?? decision.message ?? decision.error);
  process.exitCode = decision.outcome === "ok" ? 0 : 1;
} finally {
  await tools.close();
}
