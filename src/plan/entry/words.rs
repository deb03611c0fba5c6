//! The words that tell a path from prose, and what a sentence says about it.

use std::sync::{LazyLock, OnceLock};

use foldhash::HashSet;
use regex::Regex;

use crate::plan::terms::Field;

static ARTICLES: Words = Words::new(
    "a an the all any anything everything file files folder folders directory directories dir \
    path paths in under inside within of its their contents whole entire existing also both these following \
    e.g i.e 文件 目录 下 所有",
);
static READING: Words = Words::new(
    "read see from input inputs source sources reference references context spec docs \
    current test tests config 参考 阅读 读取",
);
static WRITING: Words = Words::new(
    "create creates created add adds added new modify modifies modified edit edits edited update \
    updates updated change changes changed delete deletes deleted remove removes removed rename renames renamed \
    move moves moved write rewrite rewritten replace replaced only output outputs source test tests docs config \
    code optional optionally 新建 新增 创建 修改 更新 删除 重命名",
);
static FORBIDDING: Words = Words::new(
    "do don't don’t not never no must should may shall can cannot can't be is are you please to \
    touch touched touching modify modified modifying modification modifications edit edits edited editing change \
    changes changed changing alter delete remove write avoid leave keep stay stays remain remains alone unchanged \
    untouched read-only readonly off off-limits limits forbidden hands out 不要修改 禁止修改 不得修改 不修改 不要动 禁止",
);
static DENYING: Words = Words::new(
    "not no never don't don’t cannot unchanged untouched read-only readonly off-limits forbidden \
    不要修改 禁止修改 不得修改 不修改 不要动 禁止",
);
static EXCEPTING: Words = Words::new(
    "except excepting exception exceptions excluding besides outside unless but apart aside \
    than beyond 除 除了 除外 例外",
);
static PERMITTING: Words = Words::new("only allowed permitted ok okay 允许 只允许 仅");
static NOTHING: Words = Words::new("none nothing n/a na no nil null 无 没有");
const NO_PATHS: [&str; 9] =
    ["e.g", "i.e", "Node.js", "Next.js", "Vue.js", "React.js", "Express.js", "ASP.NET", ".NET"];
static EXTENSIONS: Words = Words::new(
    "md mdx rst txt json jsonc yaml yml toml ini cfg conf xml csv sql lock mod sum gradle properties proto graphql \
    html css scss js mjs cjs jsx ts mts tsx vue svelte py pyi rb php go rs java kt scala swift c h cc cpp hpp cs sh tf",
);
static PROMPTS: Words = Words::new("write describe list fill insert state");
static UNWRITTEN: Words = Words::new("tbd tba tbc todo fixme xxx placeholder 待定 待补充");

struct Words {
    list: &'static str,
    set: OnceLock<HashSet<&'static str>>,
}

impl Words {
    const fn new(list: &'static str) -> Self {
        Self { list, set: OnceLock::new() }
    }

    fn has(&self, word: &str) -> bool {
        let set = self.set.get_or_init(|| self.list.split(' ').collect());
        set.contains(word)
            || word.contains(|c: char| c.is_ascii_uppercase())
                && set.contains(word.to_ascii_lowercase().as_str())
    }
}

/// Whether `word` may stand before a path without changing what the field says of it.
pub fn is_filler(field: Field, word: &str) -> bool {
    let word = word.trim_matches(['[', ']']);
    let own = match field {
        Field::Outputs => &WRITING,
        Field::Forbidden => &FORBIDDING,
        _ => &READING,
    };
    ARTICLES.has(word) || own.has(word) || !word.contains(char::is_alphanumeric)
}

/// Chinese puts no space between a verb and its path.
pub fn without_verb(field: Field, word: &str) -> &str {
    let verb = word.find(|c: char| c.is_ascii()).filter(|&at| at > 0 && is_filler(field, &word[..at]));
    verb.map(|at| &word[at..]).filter(|rest| !rest.starts_with(['/', '.'])).unwrap_or(word)
}

pub fn excepts(word: &str) -> bool {
    EXCEPTING.has(word)
}

pub fn permits(word: &str) -> bool {
    PERMITTING.has(word)
}

pub fn denies(word: &str) -> bool {
    DENYING.has(word)
}

/// Whether the words round a path say just that the file stays as it is.
pub fn says_it_stays<'a>(words: impl Iterator<Item = &'a str>) -> bool {
    static STAYS: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        let phrases = [
            "keep|kept|unaffected|not affected|out of scope|(for )?(reference|context) only|for reference",
            "((keep|kept|leave|left) )?as[ -](it )?is",
            "no (changes?|edits?) (needed|required|necessary)|needs no changes?",
            "(does not|doesn['’]t|will not|won['’]t) (need to )?change",
            "保留|(保持)?不变|(不|不要|不用|无需)(改|动|修改|改动)|仅供参考",
        ];
        Regex::new(&format!("(?i)^((is|are|stays?|remains?|should|must|be) )*({})$", phrases.join("|")))
    });
    let words: Vec<_> = words.collect();
    !words.is_empty() && STAYS.as_ref().is_ok_and(|stays| stays.is_match(&words.join(" ")))
}

/// "… still passes".
pub fn says_green(word: &str) -> bool {
    ["still", "pass", "passes", "passing"].contains(&word)
}

pub fn is_extension(word: &str) -> bool {
    EXTENSIONS.has(word)
}

pub fn is_no_path(word: &str) -> bool {
    NO_PATHS.contains(&word) || is_nothing(word)
}

pub fn is_nothing(word: &str) -> bool {
    NOTHING.has(word)
}

pub fn says_optional(text: &str) -> bool {
    let text = text.to_lowercase();
    let marks = [
        "(optional)",
        "optional:",
        "optionally ",
        "if needed)",
        "if necessary)",
        "if required)",
        "as needed)",
        "if applicable)",
        "if it exists)",
        "(possibly)",
        "(may need",
        "（可选）",
    ];
    marks.iter().any(|mark| {
        text.contains(mark)
            || text.trim_end_matches('.').ends_with(&mark.replace(')', "")) && mark.contains(' ')
    })
}

/// Whether `text` only stands in for something yet to be written: `TBD`, `…`, `<a command>`, `[the goal]`.
pub fn is_unwritten(text: &str) -> bool {
    let text = text.trim_matches(|c: char| c.is_whitespace() || "`_".contains(c));
    let bare = text.trim_matches(|c: char| "*()[].".contains(c));
    let label = bare.split([':', '：']).next().unwrap_or(bare).trim_end_matches('*');
    let enclosed = |open: &str, close: &str| {
        let inside = text.strip_prefix(open).and_then(|text| text.strip_suffix(close));
        inside.is_some_and(|inside| inside.starts_with(char::is_alphabetic) && !inside.contains(close))
    };
    text.chars().all(|c| "….?-—".contains(c)) && text != "."
        || UNWRITTEN.has(label) && (label != "todo" && label != "placeholder" || bare == text)
        || text.starts_with("path/to/")
        || enclosed("(", ")") && PROMPTS.has(bare.split(' ').next().unwrap_or(bare))
        || enclosed("<", ">")
        || enclosed("<!-- ", "-->")
        || (enclosed("[", "]") || enclosed("{", "}")) && text.contains(' ') && !text.contains(',')
}
