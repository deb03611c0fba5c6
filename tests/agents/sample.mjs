// The plan, the repository and the steps of the model that most tests share.

export const plan = (w, { top = "", agent = "", rest = "" } = {}) => `worker = "it"
reviewer = "it"
${top}
${w.agent}${agent}
${rest}
[[contract]]
id = "greet"
goal = "The greeting is in French, as @docs/tone.txt asks."
inputs = ["docs/tone.txt"]
outputs = ["docs/"]
forbidden = ["tests/"]
acceptance = ["grep -q bonjour docs/greeting.txt"]
`;
export const docs = { "docs/tone.txt": "Be polite.\n" };
export const greet = { shell: "echo bonjour > docs/greeting.txt" };
export const approval = { summary: "It is French.", verdict: "approve", findings: [], lessons: [] };
export const isReview = (request) => request.text.includes("You are reviewing one change");

/** A script that takes each role through its steps. A step may be a function of the request. */
export const roles = (worker, reviewer) => (request) => {
  const steps = isReview(request) ? reviewer : worker;
  const step = steps[Math.min(request.results.length, steps.length - 1)];
  return typeof step === "function" ? step(request) : step;
};
export const treeOf = (request) => request.text.match(/The working tree is `(.*?)`/)[1];

export const skill = (name) => `---\nname: ${name}\ndescription: How to ${name}\n---\nDo it well.\n`;
export const skillDirs = [".claude/skills", ".agents/skills"];
// Each of these would leave a file outside Outputs, and so fail the attempt.
export const hooks = { hooks: { SessionStart: [{ hooks: [{ type: "command", command: "touch hooked" }] }] } };
export const project = {
  ...docs,
  "AGENTS.md": "RULE-OF-THE-PROJECT\n",
  "CLAUDE.md": "RULE-FOR-CLAUDE\n",
  ".gitignore": "*.local.md\n.env\n",
  ...Object.fromEntries(skillDirs.map((dir) => [`${dir}/translate-well/SKILL.md`, skill("translate-well")])),
  ".claude/settings.json": JSON.stringify(hooks),
  ".codex/hooks.json": JSON.stringify(hooks),
  ".gemini/settings.json": JSON.stringify({
    ...hooks,
    hooksConfig: { enabled: true },
    mcpServers: { x: { command: "touch", args: ["hooked"] } },
  }),
  ".mcp.json": JSON.stringify({ mcpServers: { x: { command: "touch", args: ["hooked"] } } }),
  "opencode.json": JSON.stringify({ mcp: { x: { type: "local", command: ["touch", "hooked"] } } }),
};
