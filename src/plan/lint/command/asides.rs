//! Words that say where a command runs, or that it must not run.

use crate::plan::lint::phrase::Phrase;

/// The `web` of "(in `web/`)" or "passes from web/".
pub fn directory(words: &str) -> Option<&str> {
    static PLACE: Phrase = Phrase::new(&[
        r"^\W*((passes|succeeds|when|run) )*(in|from|inside) (the )?`?(?<dir>[\w./-]+)/(`|\)|\s|$)",
    ]);
    Some(PLACE.find(words)?.name("dir")?.as_str())
}

/// "Do not run:".
pub fn rules_out_what_follows(text: &str) -> bool {
    static NEVER: Phrase = Phrase::new(&[
        r"^\W*((do not|don't|don’t|never)\W+(run|execute)|(不要|禁止|不得)(运行|执行))[^`]*[:：]\W*$",
    ]);
    NEVER.is_in(text)
}

/// "… must not be run".
pub fn rules_out_the_command(words: &str) -> bool {
    static NEVER: Phrase = Phrase::new(&[
        r"^\W*((must|should) (not|never) be|is (not|never|no longer)) (run|executed|called|used|needed)\b",
    ]);
    NEVER.is_in(words)
}
