//! Writing commits.

use git2::{ObjectType, Signature};

use super::objects::{commit_id, oid};
use super::{Deadline, Repo, Result, TreeId};
use crate::model::CommitId;

pub(super) struct Identity {
    pub author: Person,
    committer: Person,
    configured: bool,
    signs: bool,
    signs_off: bool,
}

pub(super) struct Person {
    pub name: String,
    pub email: String,
}

impl Repo {
    /// A commit for fanout's own refs: the user's identity, never signed.
    pub fn commit(&self, tree: TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
        let Identity {
            author, committer, ..
        } = self.identity();
        let author = author.now()?;
        let committer = committer.now()?;
        self.objects(|repo| {
            let parents = parents
                .iter()
                .map(|parent| Ok(repo.find_commit(oid(repo, parent.as_str())?)?));
            let parents = parents.collect::<Result<Vec<_>>>()?;
            let parents: Vec<_> = parents.iter().collect();
            let text = repo.commit_create_buffer(
                &author,
                &committer,
                message,
                &repo.find_tree(tree.0)?,
                &parents,
            )?;
            Ok(commit_id(repo.odb()?.write(ObjectType::Commit, &text)?))
        })
    }

    /// A commit for the target: signed if `commit.gpgSign` asks.
    pub fn commit_to_land(
        &self,
        tree: TreeId,
        parents: &[&CommitId],
        message: &str,
        deadline: &Deadline,
    ) -> Result<CommitId> {
        let identity = self.identity();
        if !identity.signs {
            return self.commit(tree, parents, message);
        }
        let mut git = self
            .git()
            .in_foreground(deadline)
            .config("i18n.commitEncoding=UTF-8");
        for (role, person) in [
            ("AUTHOR", &identity.author),
            ("COMMITTER", &identity.committer),
        ] {
            git = git
                .env(&format!("GIT_{role}_NAME"), &person.name)
                .env(&format!("GIT_{role}_EMAIL"), &person.email);
        }
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        git.args(["commit-tree", "-S", &tree.to_string()])
            .args(parents)
            .input(message)
            .text()
            .map(CommitId::new)
    }

    /// The line that `git commit --signoff` adds, if it is `wanted`. With no say on that, `format.signOff` decides.
    pub fn sign_off(&self, wanted: Option<bool>) -> Option<String> {
        let identity = self.identity();
        let Person { name, email } = &identity.committer;
        wanted
            .unwrap_or(identity.signs_off)
            .then(|| format!("Signed-off-by: {name} <{email}>\n"))
    }

    /// Whether git knows who the user is. If not, commits are fanout's own.
    pub fn has_identity(&self) -> bool {
        self.identity().configured
    }

    pub(super) fn identity(&self) -> &Identity {
        self.identity.get_or_init(|| {
            let ask = |who: &str| {
                let line = self.git().args(["var", who]).text().ok()?;
                let (name, rest) = line.split_once(" <")?;
                let person = Person {
                    name: name.to_owned(),
                    email: rest.split_once('>')?.0.to_owned(),
                };
                person.now().is_ok().then_some(person)
            };
            let fanout = || Person {
                name: "fanout".to_owned(),
                email: "fanout@localhost".to_owned(),
            };
            let author = ask("GIT_AUTHOR_IDENT");
            Identity {
                configured: author.is_some(),
                author: author.unwrap_or_else(fanout),
                committer: ask("GIT_COMMITTER_IDENT").unwrap_or_else(fanout),
                signs: self
                    .config("commit.gpgSign", "bool")
                    .is_some_and(|signs| signs == "true"),
                signs_off: self.config("format.signOff", "bool").as_deref() == Some("true"),
            }
        })
    }
}

impl Person {
    fn now(&self) -> Result<Signature<'static>> {
        Ok(Signature::now(&self.name, &self.email)?)
    }
}
