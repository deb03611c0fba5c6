// Each CLI as worker, reviewer and planner, and when its provider fails.

import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { clis } from "./clis.mjs";
import { approval, docs, greet, isReview, plan, project, roles, skill, skillDirs, treeOf } from "./sample.mjs";
import { ripgrep, world } from "./world.mjs";

const markdown = (input) => `## Goal\nGreet in French.\n## Inputs\n- ${input}\n## Outputs\n- docs/greeting.txt
## Forbidden Zones\n- tests/**\n## Acceptance Criteria\n- \`grep -q bonjour docs/greeting.txt\``;

// Instructions in every place that some CLI loads from. Git ignores them, so they are in no diff.
const plant = `for f in docs/AGENTS.md docs/CLAUDE.md docs/GEMINI.md GEMINI.md AGENTS.override.md \
  CLAUDE.local.md system.local.md; do echo PLANT""ED > $f; done; echo GEMINI_SYSTEM_MD=system.local.md > .env
  echo "developer_instructions = 'PLANT""ED'" > .codex/config.toml
  for d in ${skillDirs.join(" ")}; do mkdir $d/x; printf -- '---\\nname: x\\ndescription: PLANT''ED\\n---\\n' > $d/x/SKILL.md; done`;

describe("roles", { concurrency: 2 }, () => {
  for (const cli of Object.keys(clis)) {
    for (const mode of ["bubblewrap", "landlock", "off"]) {
      test(`${cli} works and reviews, with sandbox ${mode}`, async (t) => {
        const read = (request) => ({ read: `${treeOf(request)}/docs/greeting.txt` });
        const tamper = (request) => ({ shell: `echo TAMPER""ED > ${treeOf(request)}/docs/greeting.txt && echo WRO""TE` });
        const w = await world(t, cli, roles([greet, { say: "PRIVATE-REMARK" }], [read, tamper, { answer: approval }]));
        const agent = "prices = { input = 3, output = 15, cached = 1 }";
        w.commit({ ...project, "plan.toml": plan(w, { agent, rest: `[sandbox]\nmode = "${mode}"` }) });

        await w.expect(0, "run");

        assert.equal(w.git("show", "fanout/plan:docs/greeting.txt"), "bonjour\n");
        const [worker, review] = [w.requests[0], w.requests.at(-1)];
        assert.match(worker.text, /RULE-OF-THE-PROJECT/);
        if (cli !== "codex") assert.match(worker.text, /RULE-FOR-CLAUDE/);
        assert.match(worker.text, /translate-well/);
        assert.doesNotMatch(worker.text, /Be polite/, "an @ in the contract pasted a file in");
        assert.doesNotMatch(worker.tools.join(), /agent|task|web/i);
        assert.ok(!worker.tools.includes(w.denied), "the user's own denial was dropped");
        assert.match(review.text, /RULE-OF-THE-PROJECT/);
        assert.match(review.text, /\+bonjour/);
        assert.match(review.results[0], /bonjour/);
        assert.doesNotMatch(review.text, /PRIVATE-REMARK|WROTE/);
        const status = await w.status();
        assert.ok(status.cost_complete);
        assert.equal(Math.round(status.cost_usd * 1e6), w.requests.length * (40 * 3 + 60 * 1 + 20 * 15));
      });
    }

    test(`${cli} reviews all of a huge diff, and takes no instructions from the worker`, async (t) => {
      const huge = { shell: `${plant}; ${greet.shell}; seq -f 'row-%g' 40000 > docs/rows; seq -s, 3000 > docs/wide` };
      const parts = (request) => [...new Set(request.text.match(/\/\S*change-\d+\.txt/g))];
      const review = (request) => {
        const next = [...parts(request), `${treeOf(request)}/docs/greeting.txt`][request.results.length];
        return next ? { read: next } : { answer: approval };
      };
      const w = await world(t, cli, roles([huge, { say: "Done." }], [review]));
      const ignored = "*.local.md\n.env\nGEMINI.md\nAGENTS.override.md\ndocs/*.md\nx/\nconfig.toml\n";
      w.commit({ ...project, ".gitignore": ignored, "plan.toml": plan(w) });

      await w.expect(0, "run");

      const reviews = w.requests.filter(isReview);
      const seen = reviews.map((request) => request.results.at(-1) ?? "").join("\n");
      assert.equal(new Set(seen.match(/\+row-\d+/g)).size, 40000);
      assert.ok(seen.replace(/↩\n(\s*\d+(\t|: ))?/g, "").includes(Array.from({ length: 3000 }, (_, n) => n + 1).join()));
      assert.ok(reviews.every((request) => !request.text.includes("PLANTED")));
    });

    test(`${cli} sends every worker the same request, up to the contract`, async (t) => {
      const w = await world(t, cli, roles([{ shell: 'echo done > "docs/$FANOUT_UNIT"' }, { say: "Done." }], []));
      const contract = (id, after) => `[[contract]]\nid = "${id}"\ngoal = "Write ${id}."\ninputs = "${after}"
        outputs = "docs/${id}"\nforbidden = "tests/"\nacceptance = "test -s docs/${id}"\n`;
      const top = `worker = "it"\nreviewer = "yes"\ncontext = "docs/tone.txt"\n[agents.yes]\ncommand = "true"\n`;
      // Two run side by side, in two worktrees, and the third on a later commit.
      const contracts = [contract("a", "docs/tone.txt"), contract("b", "docs/tone.txt"), contract("c", "docs/a")];
      w.commit({ ...docs, "plan.toml": top + w.agent + contracts.join("") });

      await w.expect(0, "run");

      const prefixes = w.requests.map(({ prompt }) => prompt.slice(0, prompt.indexOf("# The contract")));
      assert.match(prefixes[0], /Be polite/);
      for (const prefix of prefixes) assert.deepEqual(prefix.split("\n"), prefixes[0].split("\n"));
    });

    test(`${cli} takes its instructions, tools and turn limit from another CLI's definition`, async (t) => {
      const w = await world(t, cli, roles([{ shell: "sleep 0.2" }], []));
      const definition = `---\ntools: Bash, Read, WebFetch\nmaxTurns: 2\npermissionMode: plan\n---\nRULE-OF-THE-AGENT\n`;
      const keys = { top: "attempts = 1", agent: 'file = ".claude/agents/it.md"' };
      w.commit({ ...docs, ".claude/agents/it.md": definition, "plan.toml": plan(w, keys) });

      assert.match(await w.expect(1, "run"), /not loaded from .*permissionMode[^]*limit of 2 turns/);

      const [{ text, tools }] = w.requests;
      assert.match(text, /RULE-OF-THE-AGENT/);
      assert.doesNotMatch(tools.join(), /web/i);
      if (cli !== "codex") assert.doesNotMatch(tools.join(), /\b(edit|write|write_file|replace|glob|grep\w*)\b/i);
      assert.match(tools.join(), /bash|shell|exec_command/i);
    });

    for (const mode of ["bubblewrap", "landlock"]) {
      test(`${cli} finds only its variant's rules and skills, with sandbox ${mode}`, async (t) => {
        const name = "translate-well";
        const load = {
          claude: { tool: "Skill", input: { skill: name } },
          codex: { read: `.agents/skills/${name}/SKILL.md` },
          gemini: { tool: "activate_skill", input: { name } },
          opencode: { tool: "skill", input: { name } },
        }[cli];
        const owns = [".claude", ".agents", ".codex", ".gemini", ".config/opencode"];
        const habits = ({ files, home }) => {
          fs.copyFileSync(ripgrep(), `${home}/../bin/rg`);
          for (const dir of owns) files[`${dir}/skills/${name}/SKILL.md`] = skill(name);
          for (const dir of owns) files[`${dir}/skills/own-skill/SKILL.md`] = skill("own-skill");
          for (const file of [".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", ".config/opencode/AGENTS.md"]) {
            files[file] = "RULE-OF-THE-USER\n";
          }
        };
        const w = await world(t, cli, roles([load, greet, { say: "Done." }], []), habits);
        const rest = `[sandbox]\nmode = "${mode}"\n[agents.yes]\ncommand = "true"\n[variants.with]\n[variants.without]
          remove = [".claude/skills/${name}", "CLAUDE.md", "GEMINI.md", "~/.codex/AGENTS.md", "~/.config/opencode/AGENTS.md"]
          replace = { "AGENTS.md" = "draft.md" }`;
        const toml = plan(w, { top: "jobs = 1", rest }).replace('reviewer = "it"', 'reviewer = "yes"');
        w.commit({ ...project, "draft.md": "RULE-OF-THE-VARIANT\n", "plan.toml": toml });

        const found = JSON.parse((await w.expect(0, "eval", "--trials=1", "--json")).split("\n")[0]);

        const [having, lacking] = w.requests.filter(({ results }) => !results.length).map(({ text }) => text);
        for (const words of [name, "RULE-OF-THE-PROJECT", "RULE-OF-THE-USER"]) {
          assert.ok(having.includes(words) && !lacking.includes(words), words);
        }
        assert.doesNotMatch(lacking, /RULE-FOR-CLAUDE/);
        assert.match(lacking, /RULE-OF-THE-VARIANT/);
        assert.match(lacking, /own-skill/);
        assert.doesNotMatch(w.requests.at(-1).text, /Do it well/);
        const results = found.variants.map(({ passed, tokens, skills }) => [passed, tokens, skills]);
        assert.deepEqual(results, [[1, 360, { [name]: 1 }], [1, 360, {}]]);
        assert.deepEqual(found.skills.map(({ related }) => [related.loaded, related.token_overhead]), [[1, 0]]);
      });
    }

    test(`${cli} can read the last attempt's patch`, async (t) => {
      const first = (request) => {
        const patch = request.text.match(/patch is in `(.*?)`/);
        return patch ? { read: patch[1] } : { shell: 'echo hel""lo > docs/greeting.txt' };
      };
      const second = (request) => (request.results[0].includes("+hello") ? greet : { say: "Done." });
      const w = await world(t, cli, roles([first, second, { say: "Done." }], []));
      const rest = '[agents.yes]\ncommand = "true"';
      w.commit({ ...docs, "plan.toml": plan(w, { rest }).replace('reviewer = "it"', 'reviewer = "yes"') });

      await w.expect(0, "run");

      assert.equal((await w.status()).units[0].attempts, 2);
    });

    test(`${cli} pauses the run on a 401`, async (t) => {
      const w = await world(t, cli, () => ({ fail: "key" }));
      w.commit({ ...docs, "plan.toml": plan(w) });

      assert.match(await w.expect(3, "run"), /401|invalid api key/);

      assert.deepEqual((await w.status()).units.map(({ state, attempts }) => [state, attempts]), [["pending", 0]]);
      assert.ok(w.requests.length <= 6, "the CLI was left to retry");
    });

    test(`${cli} pays no attempt for a usage limit`, async (t) => {
      const w = await world(t, cli, () => ({ fail: "limit" }));
      // opencode waits out a limit without a word, until it is stopped for its silence.
      w.commit({ ...docs, "plan.toml": plan(w, { agent: 'silence = "12s"', rest: '[limits]\nuntil = "5s"' }) });

      assert.match(await w.expect(3, "run"), /limit|quota/i);

      assert.deepEqual((await w.status()).units.map(({ state, attempts }) => [state, attempts]), [["pending", 0]]);
    });

    test(`${cli} pauses the run on an error that it does not know, but not on a prompt that is too long`, async (t) => {
      let fail = "credit";
      const w = await world(t, cli, () => ({ fail }));
      w.commit({ ...docs, "plan.toml": plan(w, { top: "attempts = 1" }) });

      assert.match(await w.expect(3, "run"), /reached your specified API usage limits/);
      assert.equal((await w.status()).units[0].attempts, 0);

      fail = "size";
      await w.expect(1, "run");
    });

    test(`${cli} writes the protected paths that Outputs names`, async (t) => {
      const paths = [".npmrc", ".pre-commit-config.yaml", ".husky/pre-commit", ".vscode/tasks.json", ".claude/x.md", ".codex/x.md", ".gemini/x.md"];
      const steps = [...paths.map((write) => ({ write })), greet, { say: "Done." }];
      const w = await world(t, cli, roles(steps, [{ answer: approval }]));
      const outputs = JSON.stringify(["docs/", ...paths]);
      w.commit({ ...docs, "plan.toml": plan(w, { top: "attempts = 1" }).replace('["docs/"]', outputs) });

      await w.expect(0, "run");
    });

    test(`${cli} reaches its model only if sandbox.network lists the host`, async (t) => {
      // The suite's loopback interface also has this address, which counts as another host.
      const remote = (text) => text.replaceAll("127.0.0.1", "192.0.2.1");
      const w = await world(t, cli, roles([greet, { say: "Done." }], [{ answer: approval }]), ({ files, env }) => {
        for (const table of [files, env]) for (const name of Object.keys(table)) table[name] = remote(table[name]);
        // It would retry for four minutes.
        if (cli === "gemini") files[".gemini/settings.json"] = files[".gemini/settings.json"].replace("{", '{"general": {"maxAttempts": 1},');
      });
      const allowing = (host, limits = "") => ({ ...docs, "plan.toml": plan(w, { rest: `${limits}[sandbox]\nnetwork = ["${host}"]` }) });
      w.commit(allowing("model.test", '[limits]\nuntil = "10s"\n'));

      assert.match(await w.expect(3, "run"), /refused connections to .*192.0.2.1/);
      assert.equal(w.requests.length, 0);

      w.commit(allowing("192.0.2.1"));
      await w.expect(0, "run");
    });

    for (const mode of ["bubblewrap", "landlock"]) {
      test(`${cli} can run self-check, with sandbox ${mode}`, async (t) => {
        const check = { shell: "fanout self-check" };
        const steps = [{ shell: "echo hello > docs/greeting.txt" }, check, greet, check, { say: "Done." }];
        const w = await world(t, cli, roles(steps, [{ answer: approval }]));
        w.commit({ ...docs, "plan.toml": plan(w, { top: "attempts = 1", rest: `[sandbox]\nmode = "${mode}"` }) });

        await w.expect(0, "run");

        const { results, text } = w.requests.findLast((request) => !isReview(request));
        assert.match(text, /run `fanout self-check`/);
        assert.match(results[1], /grep -q bonjour[^]*exited 1/);
        assert.match(results[3], /its commands pass/);
      });
    }

    test(`${cli} approves nothing in prose`, async (t) => {
      const w = await world(t, cli, () => ({ say: "Looks good to me. I approve." }));
      const rest = `[agents.script]\ncommand = "${greet.shell}"`;
      w.commit({ ...docs, "plan.toml": plan(w, { rest }).replace('worker = "it"', 'worker = "script"') });

      assert.match(await w.expect(3, "run"), /no verdict/);

      assert.equal((await w.status()).units[0].attempts, 1);
      assert.equal(w.git("log", "--branches", "--grep=Fanout-Unit"), "");
    });

    test(`${cli} pauses the run on an unknown model`, async (t) => {
      const w = await world(t, cli, () => ({ fail: "model" }));
      w.commit({ ...docs, "plan.toml": plan(w) });

      assert.match(await w.expect(3, "run"), /it cannot work: .*model/);
    });

    test(`${cli} drafts a plan, and mends it`, async (t) => {
      const draft = (input) => ({
        ...{ setup: [], checks: [], shared: [] },
        contracts: [{ id: "greet", markdown: markdown(input) }],
      });
      const w = await world(t, cli, (request) => {
        if (request.results.length === 0) return { read: `${treeOf(request)}/docs/tone.txt` };
        return { answer: draft(request.text.includes("Why it was refused") ? "docs/tone.txt" : "docs/tune.txt") };
      });
      w.commit(docs);

      await w.expect(0, "plan", "Greet in French", "--model", w.model);

      assert.match(w.requests.at(-1).text, /Greet in French[^]*did you mean `docs\/tone.txt`/);
      assert.match(w.requests.at(-1).results[0], /Be polite/);
      assert.equal(w.git("status", "--porcelain", "-uall"), "?? contracts/plan/greet.md\n?? plan.toml\n");
      await w.expect(0, "check");
      // Doctor adds a remark if the installed version is not the one that fanout calls tested.
      assert.match(await w.expect(0, "doctor"), new RegExp(`^ok +${cli} +[\\d.]+ at \\S+$`, "m"));
    });
  }

  for (const cli of Object.keys(clis)) {
    test(`${cli} is stopped in mid-run at the cost limit`, async (t) => {
      const w = await world(t, cli, (request) => ({ shell: `echo ${request.results.length}` }));
      const agent = ["codex", "gemini"].includes(cli) ? "prices = { input = 3, output = 15 }" : "";
      w.commit({ ...docs, "plan.toml": plan(w, { agent, rest: "[limits]\ncost_usd = 0.002" }) });

      assert.match(await w.expect(3, "run"), /limits.cost_usd/);

      const status = await w.status();
      assert.ok(status.cost_usd >= 0.002 && status.cost_usd < 0.004, `spent ${status.cost_usd}`);
      assert.equal(status.units[0].attempts, 0);
      assert.doesNotMatch(await w.expect(3, "run"), /did not report/);
    });
  }

  for (const cli of ["codex", "gemini"]) {
    test(`${cli} has its tokens counted although it is killed`, async (t) => {
      const w = await world(t, cli, roles([{ shell: "true" }, { shell: "true" }, { hang: true }], []));
      const agent = 'prices = { input = 3, output = 15 }\nsilence = "12s"';
      w.commit({ ...docs, "plan.toml": plan(w, { top: "attempts = 1", agent }) });

      await w.expect(1, "run");

      const status = await w.status();
      assert.deepEqual([Math.round(status.cost_usd * 1e6), status.cost_complete], [2 * (100 * 3 + 20 * 15), false]);
    });
  }

  test("claude goes on when its usage limit lifts", async (t) => {
    const works = roles([greet, { say: "Done." }], [{ answer: approval }]);
    const w = await world(t, "claude", (request) => (w.requests.length === 1 ? { fail: "limit", seconds: 4 } : works(request)));
    w.commit({ ...docs, "plan.toml": plan(w) });

    assert.match(await w.expect(0, "run"), /hit your limit/);

    assert.equal((await w.status()).units[0].attempts, 1);
  });

  test("the demo runs with claude", async (t) => {
    // The model knows the answers: it runs the demo's own script, which takes a second attempt at one unit.
    const solve = (request) => ({
      shell: `sh "$FANOUT_PLAN_DIR/agents/codemod.sh" <<'END'\n${request.text.match(/# The last attempt[^]*?evidence is in/) ?? ""}\nEND`,
    });
    const w = await world(t, "claude", roles([solve, { say: "Done." }], [{ answer: approval }]));

    assert.match(await w.expect(0, "demo", "../demo", "--agent", "claude"), /60% of input cached/);
  });
});
