//! Paths that are listed under a directory.

use super::{Mention, PathRole, Reading};
use crate::plan::contract::terms::Field;

type IsDirectory<'a> = &'a dyn Fn(&str) -> bool;

impl Reading {
    /// A bullet under a directory names something in it. One under a file is a note, unless it is only paths.
    pub fn nest_under(&mut self, parent: &mut Self, field: Field, is_directory: IsDirectory<'_>) {
        let Some(above) = parent
            .mentions
            .iter_mut()
            .find(|above| matches!(above.role, PathRole::Firm | PathRole::Heading))
        else {
            return;
        };
        let narrows = field == Field::Outputs && !parent.says_all && !self.says_all;
        for mention in &mut self.mentions {
            let is_listed = matches!(mention.role, PathRole::Firm | PathRole::Optional);
            if !above.is_directory(is_directory) {
                if (is_listed || field == Field::Outputs && mention.role == PathRole::Unclear)
                    && self.has_words
                {
                    mention.role = if field == Field::Forbidden {
                        PathRole::Loose
                    } else {
                        PathRole::Aside
                    };
                }
            } else if is_listed && let Some(path) = above.inside(&mention.path, is_directory) {
                mention.path = path;
                if narrows && !above.path.ends_with('*') {
                    above.role = PathRole::Heading;
                }
            }
        }
    }

    /// The same on one line: "In `api/`: `a.ts`, `b.ts`".
    pub fn nest_own_list(&mut self, is_directory: IsDirectory<'_>) {
        let [above, listed @ ..] = &mut self.mentions[..] else {
            return;
        };
        let is_list = self.is_only_paths
            && !self.says_all
            && listed.iter().all(|it| it.role == PathRole::Aside);
        if !is_list || above.role != PathRole::Firm || !above.is_directory(is_directory) {
            return;
        }
        for mention in listed {
            if let Some(path) = above.inside(&mention.path, is_directory) {
                (*mention, above.role) = (
                    Mention {
                        path,
                        role: PathRole::Firm,
                    },
                    PathRole::Heading,
                );
            }
        }
    }
}

impl Mention {
    fn is_directory(&self, is_directory: IsDirectory<'_>) -> bool {
        self.path.trim_end_matches('*').ends_with('/') || is_directory(&self.path)
    }

    /// `path` from the root, unless it plainly lies outside this directory.
    fn inside(&self, path: &str, is_directory: IsDirectory<'_>) -> Option<String> {
        let dir = self.path.trim_end_matches('*').trim_end_matches('/');
        if path.starts_with(&format!("{dir}/")) {
            return Some(path.to_owned());
        }
        let is_elsewhere = path
            .split_once('/')
            .is_some_and(|(top, _)| is_directory(top) && !is_directory(&format!("{dir}/{top}")));
        (!is_elsewhere).then(|| format!("{dir}/{path}"))
    }
}
