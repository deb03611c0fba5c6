//! Every word that can raise a diagnostic. Letter case is ignored.

use crate::plan::contract::text::Phrase;

/// Words that can stand beside a path without changing what its field says about it.
pub static NEUTRAL: Phrase = Phrase::new(
    r"^(\W|\b(an?|the|all|any(thing)?|everything|in|under|inside|and|or|to|from|as|plus|also|only|new|existing|files?|folders?|director(y|ies)|(unit )?tests?|docs|(creat|updat|chang|delet|remov|renam|mov|replac)(e|es|ed)|(re)?write|(add|edit|extend|refactor)(s|ed)?|modif(y|ies|ied))\b|新建|新增|创建|修改|更新|删除|重命名|文件|目录|[和与及或为])*$",
);

/// A note that is nothing but a ban.
pub static ONLY_A_BAN: Phrase = Phrase::new(
    r"^\W*((do not|don['’]t|never|must not) (touch|modify|edit|change)|no changes?( needed| required| to)?|for reference only|unchanged|leave alone|read.only|不要修改|禁止修改|不得(修改|改动))(\W|\b(and|or|any(thing)?|the|files?|under|in)\b)*$",
);

/// Words that say that the file beside them stays as it is.
pub static STAYS: Phrase = Phrase::new(concat!(
    r"(\b(not|never|no)|n['’]t) (\w+ ){0,3}(touch|modif|edit|chang|alter|updat)\w*( (it|this|that|these|them|here|needed|required|necessary)\b|\s*([^\w\s`]|$))",
    r"|\b(alone|untouched|read.only|off.limits|out of scope|not part of|for (reference|context)|(reference|context) only)\b",
    r"|(^|[^\w\s])\s*((it|this|these|they|is|are|must|should|will|be|stays?|remains?|keep|kept|leave|left) )*",
    r"(unchanged|unaffected|intact|frozen|as.(it.)?is|the same|not (needed|allowed|affected)|(no|none|keep|skip|reference)\s*([^\w\s`-]|$))",
    r"|^\W*((must|should) )?(still|keeps? \w+ing|already)\b|(不|不要|不用|不得|无需|禁止)(修改|改动|改|动)|不变|参考",
));

/// The start of a note that may say the same as [`STAYS`].
pub static MAY_STAY: Phrase = Phrase::new(
    r"^\W*((it|this|these|is|are|must|should|will|does|do|be|please) )*(not|never|no [^l]|\w+n['’]t|leave|keep|kept|stay|remain|preserve|avoid|protected|locked|ignore|see\b|read\b|except|exclud)",
);

/// A title that may deny something about the paths under it.
pub static DENIES: Phrase = Phrase::new(r"\b(not|never)\b|n['’]t");

/// With [`DENIES`], a title that speaks of other paths than those under it.
pub static OTHERS: Phrase = Phrase::new(r"\b(else|others?)\b");

/// Words that say that a file may not need to change.
pub static HEDGES: Phrase = Phrase::new(
    r"\b(if|as|when|where) (\w+ )?(needed|necessary|required|applicable|appropriate|any)\b|\b(optionally|maybe|possibly|(may|might) (need|change))\b|(^|[^\w\s])\s*(optional\s*([^\w\s`]|$)|(only )?if\b)|可选|如需|如有",
);

/// Under Forbidden Zones, words that may allow a path.
pub static ALLOWS: Phrase = Phrase::new(
    r"\b(except\w*|exclud\w+|outside|besides|apart from|other than|unless|but|instead|allowed|permitted|fine to|ok to|(may|can) (be )?(edit|chang|modif|add|touch|updat)\w*)\b|^\W*only\b|除了|除外|例外|以外|之外|允许",
);

/// A note that only introduces exceptions.
pub static ONLY_EXCEPT: Phrase =
    Phrase::new(r"^\W*(except( for)?|excluding|(but )?not)(\W|\b(and|or)\b)*$");

/// A sentence or heading that may forbid the paths in it or under it.
pub static BANS: Phrase = Phrase::new(
    r"(\b(not|never|no)|n['’]t) (\w+ ){0,2}(touch|modif|edit|chang)|\b(alone|untouched|read.only|off.limits|protected|frozen|forbidden|denylist|non.?scope)\b|(不要|不得|禁止)(修改|改动|动)",
);

/// Words that add nothing to the commands beside them.
pub static ONLY_RUN_IT: Phrase = Phrase::new(
    r"^(\W|\b(run|and|then|also|both|all|must|should|still|pass(es)?|succeeds?|successfully|exits? (with )?(code )?0|(is|are) green|verify|verification|commands?)\b|运行|通过|成功|[和均都])*$",
);

/// Words after a command that start by saying that it exits 0.
pub static STARTS_WITH_A_PASS: Phrase = Phrase::new(
    r"^ *((must|should|still) )*(pass(es)?|succeeds?|exits? 0|(is|stays) (green|clean)|reports no (warnings|errors))\b",
);

/// Words that put a condition on a result.
pub static CONDITION: Phrase = Phrase::new(r"\b(or|if|unless|except|when|once|after|from|in)\b");

/// Words about what running a command does.
pub static RESULT: Phrase = Phrase::new(
    r"\b(pass|succe|exit|green|clean|run|report|print|fail|error|warning|output|build|expect|show|should)|通过|成功|预期",
);

/// Words after a name in backticks that describe a thing in the code.
pub static DESCRIBES: Phrase = Phrase::new(
    r"^ *(is|are|has|have|now|no longer|field|option|key|flag|function|method|module|column|table)\b",
);

/// Words that may say that a search finds nothing.
pub static ABSENCE: Phrase = Phrase::new(
    r"\b(no|not|none|nothing|never|empty|zero|0|gone|absent|removed|without|free of|fails?)\b|n['’]t|[无没不空]",
);

/// Words that can only say that a search finds nothing.
pub static NO_MATCH: Phrase = Phrase::new(
    r"\b(((finds?|returns?|prints?|shows?|gives?|has) )?(nothing|(no|zero|0) (match(es)?|results?|hits?|output|lines))|(is|be) empty|(returns?|prints?) 0)\b|返回 ?0|无输出|为空",
);

pub static MUST_FAIL: Phrase = Phrase::new(
    r"\b(should|must|expect\w*)\W+(to |now )?(fail|raise|error|not (pass|succeed))|^\W*fails\W*$|\bexit(s| code| status)?\W+(with )?(code )?([1-9]|non.?zero)",
);

/// The start of a remark about the command above it.
pub static EXPECTATION: Phrase =
    Phrase::new(r"^\W*?(expect|(it |this )?(should|must)\b|output\b|[-=]>|→|预期|期望)");

/// A line that introduces what a command prints.
pub static OUTPUT: Phrase = Phrase::new(r"\b(output|expect|print|show|example|result)|输出|预期");

/// A title over commands that are not checks.
pub static NOT_CHECKS: Phrase = Phrase::new(
    r"(\b(not|never)|n['’]t) (run|execute)|\b(roll.?back|revert|undo|deploy|releas|publish|clean.?up|goes wrong|out of scope)|(不要|禁止|不得)(运行|执行)|回滚|部署|发布",
);

/// A title over checks.
pub static CHECKS: Phrase = Phrase::new(
    r"\b(check(s|list)?\b|test(s|ing)?\b|verif|validat|qa\b|gates?\b|commands to run)|验证|测试|检查",
);

/// Commands that change things outside the worktree, or undo the work.
pub static DEEDS: Phrase = Phrase::new(
    r"^(git (push|reset|revert|commit)|\S+ (run )?(publish|deploy|release|push|apply))(\s|$)",
);

/// Commands that exit 0 whatever they print.
pub static ONLY_PRINTS: Phrase =
    Phrase::new(r"^(git (diff|status|log|ls-files)|gofmt -l|wc|find|cat|echo)(\s|$)");

/// Programs that checks often run.
pub static PROGRAMS: Phrase = Phrase::new(
    r"^(! )?(\./|\S+\.sh\b|(make|just|npm|npx|pnpm|yarn|bunx?|node|deno|tsc|eslint|jest|vitest|mocha|cargo|go|gofmt|python3?|pytest|tox|uv|poetry|ruff|mypy|mvn|gradle|dotnet|flutter|dart|swift|bundle|rake|rspec|composer|phpunit|mix|bash|sh|grep|rg|git (diff|grep))(\s|$))",
);

/// Code that is a name, and so no command: a test, a function, an option or a source file.
pub static A_NAME: Phrase = Phrase::new(
    r"^(should |[-@#<]|\{ ?\x22|(?-i:[A-Z]+ /|[A-Z]\w*$|[a-z]+[A-Z]\w*$)|\w+_\w+$|\S+::|[\w.]+\(|\S+/$|[^\s.]\S*\.(md|txt|json|ya?ml|toml|[jt]sx?|rs|go|java|html|css)$|[^\s.]*test_\S+\.py$|\w+\.\w+\.\S+$)",
);

/// A part of a path that was left to be filled in.
pub static PLACEHOLDER: Phrase = Phrase::new(
    r"<[^<>/]+>|\$\{\w+\}|(^|[^{])\{[^{},/]+\}|(^|/)path/to/|(^|/)(\.\.\.|…)(/|$)|(?-i:NNN|YYYY|XXX)",
);
