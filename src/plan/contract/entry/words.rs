//! The words that tell a path from prose, and what a sentence says about it.

use std::sync::OnceLock;

use foldhash::HashSet;

use crate::plan::contract::terms::Field;
use crate::plan::lint::phrase::Phrase;

static ARTICLES: Words = Words::new(
    "a an the all any anything everything file files folder folders directory directories dir \
    path paths in under inside within of its their contents whole entire existing also both these following \
    e.g i.e 文件 目录 下 所有",
);
static READING: Words = Words::new(
    "read see from input inputs source sources reference references context spec docs \
    current test tests config 参考 阅读 读取",
);
static CHANGING: Words = Words::new(
    "create creates created add adds added new modify modifies modified edit edits edited update \
    updates updated change changes changed delete deletes deleted remove removes removed rename renames renamed \
    move moves moved write rewrite rewritten replace replaced refactor refactored 新建 新增 创建 修改 更新 删除 重命名",
);
static WRITTEN: Words =
    Words::new("only output outputs source test tests docs config code optional optionally");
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
    "except excepting exception exceptions excluding besides outside unless apart aside \
    than beyond 除 除了 除外 例外",
);
static TURNING: Words = Words::new("but however although though while whereas 但 但是");
static WHOLE: Words =
    Words::new("all any anything every everything whole entire e.g etc including 所有");
static LIMITING: Words = Words::new("only 只允许 仅");
static NOTHING: Words = Words::new("none nothing n/a na no nil null 无 没有");
const NO_PATHS: [&str; 9] = [
    "e.g",
    "i.e",
    "Node.js",
    "Next.js",
    "Vue.js",
    "React.js",
    "Express.js",
    "ASP.NET",
    ".NET",
];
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
        Self {
            list,
            set: OnceLock::new(),
        }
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
    is_article(word)
        || match field {
            Field::Outputs => changes(word) || WRITTEN.has(word),
            Field::Forbidden => FORBIDDING.has(word),
            _ => READING.has(word),
        }
}

pub fn changes(word: &str) -> bool {
    CHANGING.has(word)
}

/// Chinese puts no space between a verb and its path.
pub fn without_verb(field: Field, word: &str) -> &str {
    let verb = word
        .find(|c: char| c.is_ascii())
        .filter(|&at| at > 0 && is_filler(field, &word[..at]));
    verb.map(|at| &word[at..])
        .filter(|rest| !rest.starts_with(['/', '.']))
        .unwrap_or(word)
}

pub fn excepts(word: &str) -> bool {
    EXCEPTING.has(word)
}

pub fn turns(word: &str) -> bool {
    TURNING.has(word)
}

pub fn says_all(word: &str) -> bool {
    WHOLE.has(word)
}

pub fn limits(word: &str) -> bool {
    LIMITING.has(word)
}

pub fn is_article(word: &str) -> bool {
    ARTICLES.has(word) || !word.contains(char::is_alphanumeric)
}

pub fn denies(word: &str) -> bool {
    DENYING.has(word)
}

/// Whether the words round a path say just that the file stays as it is.
pub fn says_it_stays<'a>(words: impl Iterator<Item = &'a str>) -> bool {
    static STAYS: Phrase = Phrase::new(&[
        "^((is|are|stays?|remains?|should|must|be) )*(",
        "keep|kept|none|the same|unaffected|not affected|out of scope|(for )?(reference|context) only|for reference",
        "|((keep|kept|leave|left) )?as[ -](it )?is",
        "|no (changes?|edits?)( (needed|required|necessary))?|needs no changes?|unchanged|untouched|read-only",
        "|((does |will )?not|(does|wo|should)n['’]t) ((need|require) (to |any )?)?(changes?|edits?)",
        "|保留|(保持)?不变|(不|不要|不用|无需)(改|动|修改|改动)|仅供参考)$",
    ]);
    STAYS.is_in(&words.collect::<Vec<_>>().join(" "))
}

/// "… still passes".
pub fn says_green(word: &str) -> bool {
    [
        "still",
        "pass",
        "passes",
        "passing",
        "compile",
        "compiles",
        "compiling",
    ]
    .contains(&word)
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
    let label = bare
        .split([':', '：'])
        .next()
        .unwrap_or(bare)
        .trim_end_matches('*');
    let enclosed = |open: &str, close: &str| {
        let inside = text
            .strip_prefix(open)
            .and_then(|text| text.strip_suffix(close));
        inside.is_some_and(|inside| {
            inside.starts_with(char::is_alphabetic) && !inside.contains(close)
        })
    };
    text.chars().all(|c| "….?-—".contains(c)) && text != "."
        || UNWRITTEN.has(label) && (label != "todo" && label != "placeholder" || bare == text)
        || text.starts_with("path/to/")
        || enclosed("(", ")") && PROMPTS.has(bare.split(' ').next().unwrap_or(bare))
        || enclosed("<", ">")
        || enclosed("<!-- ", "-->")
        || (enclosed("[", "]") || enclosed("{", "}")) && text.contains(' ') && !text.contains(',')
}
