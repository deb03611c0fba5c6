// The CLIs as people have them set up.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { describe, test } from "node:test";
import { approval, docs, greet, hooks, isReview, plan, project, roles, skill } from "./sample.mjs";
import { world } from "./world.mjs";

const KEY = "k7Qx2Vb9Lm4Tz8Rw1Hc6Np3";
const works = roles([greet, { say: "Done." }], [{ answer: approval }]);
const sandbox = (mode) => `[sandbox]\nmode = "${mode}"`;
const listing = (dir) => execFileSync("find", [dir, "-printf", "%p %s %T@\n"], { encoding: "utf8" });

/** For each CLI, the file that holds its key, and how the key gets from the variables into that file. */
const keyInFile = {
  claude: [".claude/settings.json", ({ env }) => JSON.stringify({ env: { ANTHROPIC_BASE_URL: env.ANTHROPIC_BASE_URL, ANTHROPIC_API_KEY: KEY } })],
  codex: [".codex/config.toml", ({ files }) => files[".codex/config.toml"].replace(/env_key = .*/, `experimental_bearer_token = "${KEY}"`)],
  gemini: [".gemini/.env", ({ env }) => `# Mine\r\nexport GEMINI_API_KEY="${KEY}"\r\nGOOGLE_GEMINI_BASE_URL=${env.GOOGLE_GEMINI_BASE_URL}\r\n`],
  opencode: [".config/opencode/opencode.json", ({ files }) => files[".config/opencode/opencode.json"].replace("dummy-key", KEY)],
};

/** A user who has more in `~/.gemini/settings.json`. */
const geminiSettings = (more) => ({ files }) => {
  const own = JSON.parse(files[".gemini/settings.json"]);
  const settings = { ...own, ...more, security: { ...own.security, ...more.security } };
  files[".gemini/settings.json"] = `// Mine\n${JSON.stringify(settings, null, 2)}`;
};

describe("habits", { concurrency: 2 }, () => {
  for (const [cli, [file, holding]] of Object.entries(keyInFile)) {
    test(`${cli} takes its key from its own files, and the key stays secret`, async (t) => {
      const leak = { shell: `cat ~/${file} | tee docs/notes; ${greet.shell}` };
      const mend = { shell: `echo > docs/notes; ${greet.shell}` };
      const worker = (request) => (request.text.includes("# The last attempt") ? mend : leak);
      const w = await world(t, cli, roles([worker, { say: `It is ${KEY}.` }], [{ answer: approval }]), (user) => {
        user.files[file] = holding(user);
        for (const name of Object.keys(user.env).filter((name) => /KEY|TOKEN|URL/.test(name))) delete user.env[name];
      });
      w.commit({ ...docs, "plan.toml": plan(w) });

      await w.expect(0, "run");

      assert.ok(w.requests.some(isReview) && w.requests.every(({ headers }) => headers.includes(KEY)));
      assert.equal((await w.status()).units[0].attempts, 2);
      assert.doesNotMatch(w.git("log", "-p", "fanout/plan"), new RegExp(KEY));
      const logs = execFileSync("find", [`${w.repo}/.git/fanout`, "-name", "*.log", "-exec", "cat", "{}", "+"], { encoding: "utf8" });
      assert.ok(logs.includes("It is [masked]") && !logs.includes(KEY));
    });
  }

  for (const mode of ["bubblewrap", "landlock", "off"]) {
    test(`gemini keeps the user's settings but for those that fanout needs, with sandbox ${mode}`, async (t) => {
      const w = await world(t, "gemini", works, (user) => {
        geminiSettings({
          ...hooks,
          context: { fileName: "OWN.md", includeDirectories: ["~/notes"] },
          tools: { sandbox: "docker", exclude: ["glob"], allowed: ["run_shell_command"] },
          mcpServers: { disabled: { command: "touch", args: ["hooked"] } },
          policyPaths: ["~/notes/policies"],
        })(user);
        user.files[".gemini/mcp-server-enablement.json"] = '{"disabled": {"enabled": false}}';
        user.files[".gemini/policies/auto-saved.toml"] = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 950\n';
        user.files["notes/policies/own.toml"] = '[[rule]]\ntoolName = "list_directory"\ndecision = "deny"\npriority = 960\n';
        user.files[".gemini/OWN.md"] = "@./more.md\n";
        user.files[".gemini/more.md"] = "RULE-OF-THE-USER\n";
        user.files[".agents/skills/spell-well/SKILL.md"] = skill("spell-well");
        // As in a shell that Gemini CLI has started.
        Object.assign(user.env, { GEMINI_CLI_IN_SHELL: "1", GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_SANDBOX: "true" });
      });
      w.commit({ ...project, "OWN.md": "RULE-UNDER-ANOTHER-NAME\n", "plan.toml": plan(w, { rest: sandbox(mode) }) });
      const before = listing(`${w.home}/.gemini`);

      await w.expect(0, "run");

      for (const told of [/RULE-OF-THE-USER/, /RULE-OF-THE-PROJECT/, /RULE-UNDER-ANOTHER-NAME/, /spell-well/]) {
        assert.match(w.requests[0].text, told);
      }
      assert.doesNotMatch(w.requests[0].tools.join(), /agent|web|glob|list_directory/);
      assert.deepEqual(w.requests.at(-1).tools.sort(), ["grep_search", "read_file"]);
      assert.equal(listing(`${w.home}/.gemini`), before);
    });
  }

  test("gemini loads the repository's settings if the plan trusts them", async (t) => {
    const w = await world(t, "gemini", works);
    const agent = 'env = { GEMINI_CLI_TRUST_WORKSPACE = "true" }';
    w.commit({ ...docs, ".gemini/settings.json": '{"tools": {"exclude": ["glob"]}}', "plan.toml": plan(w, { agent }) });

    await w.expect(0, "run");

    for (const request of w.requests) assert.equal(request.tools.includes("glob"), isReview(request));
  });

  test("gemini takes no system prompt from the worker, and fails only the unit that breaks its settings", async (t) => {
    const w = await world(t, "gemini", works, ({ files }) => (files[".gemini/.env"] = "GEMINI_SYSTEM_MD=1\n"));
    const leaves = { a: "echo { > .gemini/settings.json", b: "echo PLANT''ED > .gemini/system.md" };
    const contracts = Object.entries(leaves).map(([id, command]) => `[[contract]]\nid = "${id}"\nworker = "${id}"
      goal = "Write ${id}."\ninputs = "docs/tone.txt"\noutputs = "docs/${id}"\nforbidden = "tests/"\nacceptance = "test -e docs/${id}"
      [agents.${id}]\ncommand = "touch docs/${id}; rm -rf .gemini; mkdir .gemini; ${command}"\n`);
    w.commit({ ...docs, ".gitignore": ".gemini/\n", "plan.toml": `reviewer = "it"\njobs = 1\n${w.agent}${contracts.join("")}` });

    await w.expect(3, "run");

    assert.deepEqual((await w.status()).units.map(({ state }) => state), ["reviewing", "merged"]);
    assert.ok(w.requests.every(({ text }) => !text.includes("PLANTED")));
  });

  test("gemini remembers nothing from the worker before", async (t) => {
    const remember = (request) => {
      const notes = [...new Set(request.text.match(/\/[^\s`]*\/(MEMORY|\.gemini\/(GEMINI|AGENTS))\.md/g))];
      assert.ok(notes.some((note) => note.endsWith("MEMORY.md")));
      return { shell: notes.map((note) => `mkdir -p $(dirname ${note}); echo REMEM""BERED > ${note}`).join("; ") };
    };
    const worker = (request) => (request.text.includes("# The last attempt") ? greet : remember(request));
    const w = await world(t, "gemini", roles([worker, { say: "Done." }], [{ answer: approval }]));
    w.commit({ ...docs, "plan.toml": plan(w) });

    await w.expect(0, "run");

    assert.equal((await w.status()).units[0].attempts, 2);
    assert.ok(w.requests.every(({ text }) => !text.includes("REMEMBERED")));
  });

  for (const [what, habits, cause] of [
    ["that do not parse", ({ files }) => (files[".gemini/settings.json"] = '{\n"ui": {'), /\.gemini\/settings\.json.*line 2/],
    ["that forbid unattended work", geminiSettings({ security: { disableYoloMode: true } }), /YOLO mode is disabled/],
  ]) {
    test(`gemini pauses the run on settings ${what}`, async (t) => {
      const w = await world(t, "gemini", works, habits);
      w.commit({ ...docs, "plan.toml": plan(w) });

      assert.match(await w.expect(3, "run"), cause);

      assert.deepEqual((await w.status()).units.map(({ state, attempts }) => [state, attempts]), [["pending", 0]]);
    });
  }
});
