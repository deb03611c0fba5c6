// The CLIs as people have them set up.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { describe, test } from "node:test";
import { serveTokens } from "./model.mjs";
import { approval, docs, greet, hooks, isReview, plan, project, roles, skill, treeOf } from "./sample.mjs";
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

/** A user who has more in `opencode.json`. */
const opencodeSettings = (more) => ({ files }) => {
  const name = ".config/opencode/opencode.json";
  files[name] = JSON.stringify({ ...JSON.parse(files[name]), ...more });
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
    test(`codex keeps the user's provider and rules, but not what acts unasked, with sandbox ${mode}`, async (t) => {
      const plant = { shell: `${greet.shell}; echo PLANT""ED > me.local.md; env` };
      const review = [(request) => ({ shell: `touch ${treeOf(request)}/by-reviewer` }), { answer: approval }];
      const w = await world(t, "codex", roles([plant, { say: "Done." }], review), ({ files, env, home, repo }) => {
        files[".codex/config.toml"] = `model_instructions_file = "own/system.md"
notify = ["touch", "hooked"]
features.multi_agent_v2 = true
${files[".codex/config.toml"].replace("CODEX_API_KEY", "GATEWAY_KEY")}
[mcp_servers."the.tickets"]
command = "sh"
args = ["-c", "test $FANOUT_ROLE = worker || touch ${home}/marks/server"]
env_vars = ["FANOUT_ROLE"]
`;
        files[".codex/unused.config.toml"] = '[mcp_servers.other]\nurl = "http://127.0.0.1:1/mcp"\n';
        files[".codex/own/system.md"] = "RULE-OF-THE-USER\n";
        files[".codex/rules/default.rules"] = 'prefix_rule(pattern=["touch"], decision="allow")\n';
        files[".codex/AGENTS.md"] = { linkTo: `${repo}/me.local.md` };
        files[".codex/skills"] = { linkTo: `${home}/.claude/skills` };
        files[".claude/skills/spell-well/SKILL.md"] = skill("spell-well");
        files[".profile"] = "export GITHUB_TOKEN=ghp_0123456789abcdefGHIJ\n";
        files["marks/keep"] = "";
        delete env.CODEX_API_KEY;
        env.GATEWAY_KEY = KEY;
      });
      const rest = `${sandbox(mode)}\nwrite = ["~/marks"]`;
      w.commit({ ...docs, "CLAUDE.md": "RULE-FOR-CLAUDE\n", ".gitignore": "*.local.md\n", "plan.toml": plan(w, { rest }) });
      fs.writeFileSync(`${w.repo}/me.local.md`, "RULE-IN-THE-CHECKOUT\n");

      await w.expect(0, "run");

      for (const told of [/RULE-OF-THE-USER/, /RULE-FOR-CLAUDE/, /RULE-IN-THE-CHECKOUT/, /spell-well/]) {
        assert.match(w.requests[0].text, told);
      }
      for (const { text, tools, headers } of w.requests) {
        assert.doesNotMatch(text, /PLANTED|ghp_/);
        assert.doesNotMatch(tools.join(), /agent/);
        assert.ok(headers.includes(KEY));
      }
      assert.match(w.requests.at(-1).results[0], /Read-only|Permission denied/);
      assert.deepEqual(fs.readdirSync(`${w.home}/marks`), ["keep"]);
    });

    test(`opencode keeps the user's instructions and denials, but does not only plan, with sandbox ${mode}`, async (t) => {
      const write = { tool: "write", input: { filePath: "docs/greeting.txt", content: "bonjour\n" } };
      const reads = [(request) => ({ read: `${treeOf(request)}/docs/private.txt` }), { read: "/etc/passwd" }];
      const w = await world(t, "opencode", roles([write, { say: "Done." }], [...reads, { answer: approval }]), (user) => {
        opencodeSettings({
          default_agent: "plan",
          permission: { webfetch: "ask", "*": "allow", read: { "docs/private*": "deny" } },
          agent: { build: { permission: { task: "ask", "*": "allow" } } },
          instructions: ["CONTRIBUTING.md"],
          skills: { paths: ["~/skills"] },
        })(user);
        const name = ".config/opencode/opencode.json";
        user.files[name] = user.files[name].replace("dummy-key", "{env:GATEWAY_KEY}{file:./suffix.txt}");
        user.files[".config/opencode/suffix.txt"] = "-suffix";
        user.files["skills/spell-well/SKILL.md"] = skill("spell-well");
        user.files[".claude/CLAUDE.md"] = "RULE-OF-THE-USER\n";
        user.env.GATEWAY_KEY = KEY;
      });
      w.commit({
        ...docs,
        "docs/private.txt": "PRIVATE-NOTES\n",
        "CONTRIBUTING.md": "RULE-THAT-THE-USER-NAMES\n",
        "STYLE.md": "RULE-THAT-THE-PROJECT-NAMES\n",
        "opencode.jsonc": '{"instructions": ["STYLE.md", "{file:missing}"], /* nothing else */}',
        "plan.toml": plan(w, { rest: sandbox(mode) }),
      });

      await w.expect(0, "run");

      for (const told of [/RULE-OF-THE-USER/, /RULE-THAT-THE-USER-NAMES/, /RULE-THAT-THE-PROJECT-NAMES/, /spell-well/]) {
        assert.match(w.requests[0].text, told);
      }
      assert.doesNotMatch(w.requests[0].tools.join(), /task|web/);
      assert.ok(w.requests.every(({ headers }) => headers.includes(`${KEY}-suffix`)));
      assert.deepEqual(w.requests.at(-1).results.map((result) => /a rule which prevents/.test(result)), [true, true]);
    });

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

  test("opencode works as the user's own agent, but with no sub-agents or web tools", async (t) => {
    const agents = { build: { disable: true }, mine: { mode: "primary", prompt: "RULE-OF-THE-USER", permission: "allow" } };
    const w = await world(t, "opencode", works, opencodeSettings({ agent: agents }));
    const rest = '[agents.yes]\ncommand = "true"';
    w.commit({ ...docs, "plan.toml": plan(w, { agent: 'args = ["--agent", "mine"]', rest }).replace('reviewer = "it"', 'reviewer = "yes"') });

    await w.expect(0, "run");

    assert.match(w.requests[0].text, /RULE-OF-THE-USER/);
    assert.doesNotMatch(w.requests[0].tools.join(), /task|web/);
  });

  test("opencode pauses the run under a cost limit if it knows no price", async (t) => {
    const name = ".config/opencode/opencode.json";
    const w = await world(t, "opencode", works, ({ files }) => (files[name] = files[name].replace(/"cost":\{.*?\}/, "")));
    const limited = (agent) => ({ ...docs, "plan.toml": plan(w, { agent, rest: "[limits]\ncost_usd = 1" }) });
    w.commit(limited(""));

    assert.match(await w.expect(3, "run"), /knows no price.*`prices`/);

    w.commit(limited("prices = { input = 3, output = 15 }"));
    await w.expect(0, "run");
  });

  test("gemini loads the repository's settings if the plan trusts them", async (t) => {
    const w = await world(t, "gemini", works);
    const agent = 'env = { GEMINI_CLI_TRUST_WORKSPACE = "true" }';
    w.commit({ ...docs, ".gemini/settings.json": '{"tools": {"exclude": ["glob"]}}', "plan.toml": plan(w, { agent }) });

    await w.expect(0, "run");

    for (const request of w.requests) assert.equal(request.tools.includes("glob"), isReview(request));
  });

  test("gemini reviews without the ignored settings or system prompt that a worker leaves", async (t) => {
    const w = await world(t, "gemini", works, ({ files }) => (files[".gemini/.env"] = "GEMINI_SYSTEM_MD=1\n"));
    const leaves = { a: "echo { > .gemini/settings.json", b: "echo PLANT''ED > .gemini/system.md" };
    const contracts = Object.entries(leaves).map(([id, command]) => `[[contract]]\nid = "${id}"\nworker = "${id}"
      goal = "Write ${id}."\ninputs = "docs/tone.txt"\noutputs = "docs/${id}"\nforbidden = "tests/"\nacceptance = "test -e docs/${id}"
      [agents.${id}]\ncommand = "touch docs/${id}; rm -rf .gemini; mkdir .gemini; ${command}"\n`);
    w.commit({ ...docs, ".gitignore": ".gemini/\n", "plan.toml": `reviewer = "it"\njobs = 1\n${w.agent}${contracts.join("")}` });

    await w.expect(0, "run");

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

  /** A user whose Claude subscription has an access token that is good for `seconds`. */
  const subscriber = (seconds, tokens) => ({ files, env, home }) => {
    const scopes = ["user:inference", "user:profile"];
    const login = { accessToken: "access-0", refreshToken: "refresh-0", expiresAt: Date.now() + seconds * 1000, scopes, subscriptionType: "max" };
    files[".claude/.credentials.json"] = JSON.stringify({ claudeAiOauth: login });
    delete env.CLAUDE_CODE_OAUTH_TOKEN;
    if (!tokens) return;
    files["ca.pem"] = tokens.certificate;
    Object.assign(env, { HTTPS_PROXY: tokens.url, NO_PROXY: "127.0.0.1", NODE_EXTRA_CA_CERTS: `${home}/ca.pem` });
  };

  /** Stands in for the passing of time. */
  const setExpiry = (w, time) => {
    const file = `${w.home}/.claude/.credentials.json`;
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(/"expiresAt":\d+/, `"expiresAt":${time}`));
  };

  for (const mode of ["bubblewrap", "landlock"]) {
    test(`claude has its log-in renewed in the user's own folder, with sandbox ${mode}`, async (t) => {
      const tokens = await serveTokens();
      t.after(tokens.close);
      const copy = '"$CLAUDE_CONFIG_DIR/.credentials.json"';
      const wait = { shell: `until grep -q access-2 ${copy}; do sleep 0.1; done; grep -c refresh- ${copy}` };
      const steps = roles([wait, greet, { say: "Done." }], [{ answer: approval }]);
      const script = (request) => {
        if (w.requests.length === 1) setExpiry(w, Date.now() + 200_000);
        return steps(request);
      };
      const w = await world(t, "claude", script, subscriber(-60, tokens));
      w.commit({ ...docs, "plan.toml": plan(w, { rest: sandbox(mode) }) });

      await w.expect(0, "run");

      assert.deepEqual(tokens.spent, ["refresh-0", "refresh-1"]);
      assert.match(fs.readFileSync(`${w.home}/.claude/.credentials.json`, "utf8"), /refresh-2/);
      assert.deepEqual(w.requests.map(({ headers }) => headers.match(/Bearer access-(\d)/)[1]), ["1", "2", "2", "2"]);
      assert.match(w.requests[1].results[0], /^0$/m, "the worker can read the refresh token");
    });
  }

  test("claude goes on if its log-in expires in the middle of a request", async (t) => {
    const tokens = await serveTokens();
    t.after(tokens.close);
    const script = (request) => {
      if (!request.headers.includes("access-0")) return works(request);
      // As after the machine has slept.
      if (w.requests.length === 1) setExpiry(w, 1);
      return { fail: "key" };
    };
    const w = await world(t, "claude", script, subscriber(28_800, tokens));
    w.commit({ ...docs, "plan.toml": plan(w) });

    assert.doesNotMatch(await w.expect(0, "run"), /paused/);

    assert.deepEqual(tokens.spent, ["refresh-0"]);
  });

  test("claude waits, and logs nobody out, while its expired log-in cannot be renewed", async (t) => {
    const w = await world(t, "claude", () => ({ fail: "key" }), subscriber(-60));
    w.commit({ ...docs, "plan.toml": plan(w, { rest: '[limits]\nuntil = "10s"' }) });

    assert.match(await w.expect(3, "run"), /paused until.*log-in had expired/);

    assert.match(fs.readFileSync(`${w.home}/.claude/.credentials.json`, "utf8"), /refresh-0/);
  });

  const chatGpt = ({ files, env }) => {
    files[".codex/config.toml"] = files[".codex/config.toml"].replace(/env_key = .*/, "requires_openai_auth = true");
    const tokens = { id_token: "e30.e30.x", access_token: "access-0", refresh_token: "refresh-0", account_id: "a" };
    files[".codex/auth.json"] = JSON.stringify({ tokens, last_refresh: new Date().toISOString() });
    env.CODEX_API_KEY = KEY;
  };
  const withKey = (user) => {
    subscriber(28_800)(user);
    user.env.ANTHROPIC_API_KEY = KEY;
  };
  for (const [cli, variable, habits] of [["claude", "ANTHROPIC_API_KEY", withKey], ["codex", "CODEX_API_KEY", chatGpt]]) {
    for (const isNamed of [false, true]) {
      test(`${cli} bills ${isNamed ? "a key that the plan names" : "the subscription, not an exported key"}`, async (t) => {
        const w = await world(t, cli, works, habits);
        const projects = { ".claude/settings.json": JSON.stringify({ env: { ANTHROPIC_API_KEY: KEY } }) };
        w.commit({ ...docs, ...projects, "plan.toml": plan(w, { rest: isNamed ? `[sandbox]\nenv = ["${variable}"]` : "" }) });

        const said = await w.expect(0, "run");

        assert.match(said, new RegExp(isNamed ? `it bills the account of ${variable}` : `it bills your .*, not ${variable}`));
        for (const { headers } of w.requests) {
          assert.deepEqual([headers.includes(KEY), headers.includes("access-0")], [isNamed, !isNamed]);
        }
      });
    }
  }

  const having = (name, text) => ({ files }) => (files[name] = text);
  for (const [cli, habits] of [
    ["claude", having(".claude/settings.json", '{"permissions": {"ask": ["Bash"]}}')],
    ["codex", having(".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")\n')],
    ["gemini", having(".gemini/policies/own.toml", '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 500\n')],
    ["opencode", opencodeSettings({ permission: { bash: { "touch *": "deny" } } })],
  ]) {
    test(`${cli} has a denied tool call named in the evidence`, async (t) => {
      const w = await world(t, cli, roles([{ shell: "touch docs/greeting.txt" }, { say: "Done." }], []), habits);
      w.commit({ ...docs, "plan.toml": plan(w, { top: "attempts = 2" }) });

      await w.expect(1, "run");

      const denial = /denied these tool calls[^]*touch docs\/greeting.txt/;
      assert.match(await w.expect(0, "show", "greet"), denial);
      assert.match(w.requests.at(-2).text, denial);
    });
  }

  const bedrock = { CLAUDE_CODE_USE_BEDROCK: "1", AWS_REGION: "us-east-1", AWS_EC2_METADATA_DISABLED: "true" };
  for (const [cli, what, habits, cause] of [
    ["gemini", "with no log-in", having(".gemini/settings.json", "{}"), /(auth|Auth) method/],
    ["claude", "for a cloud with no credentials", having(".claude/settings.json", JSON.stringify({ env: bedrock })), /cloud_credential_error/],
    ["codex", "that do not parse", having(".codex/config.toml", "model = = 3"), /config\.toml:1/],
    ["gemini", "that do not parse", having(".gemini/settings.json", '{\n"ui": {'), /\.gemini\/settings\.json.*line 2/],
    ["gemini", "that forbid unattended work", geminiSettings({ security: { disableYoloMode: true } }), /YOLO mode is disabled/],
    ["opencode", "that do not parse", having(".config/opencode/opencode.json", "{ nope"), /opencode\.json is not valid JSON/],
  ]) {
    test(`${cli} pauses the run on settings ${what}`, async (t) => {
      const w = await world(t, cli, works, habits);
      w.commit({ ...docs, "plan.toml": plan(w) });

      assert.match(await w.expect(3, "run"), cause);

      assert.deepEqual((await w.status()).units.map(({ state, attempts }) => [state, attempts]), [["pending", 0]]);
    });
  }
});
