//! The base, the remote and the forge that a plan is published to.

use super::forge::{self, Address, Forge};
use super::{Options, Say, Until};
use crate::git::{Branch, Deadline};
use crate::model::text::count;
use crate::model::{Cancel, SliceName};
use crate::plan::ForgeKind;
use crate::state::{Error, Loaded, Result};
use crate::target::base::{self, Base};
use crate::target::slices::{self, Tips};

pub struct Site<'a> {
    loaded: &'a Loaded,
    pub deadline: Deadline,
    /// Named as the remote names it.
    pub base: Base,
    pub remote: &'a str,
    /// The slices' branches on the remote, as last fetched.
    pub pushed: Tips,
    pub kind: Option<ForgeKind>,
    /// None unless pull requests are to be opened.
    pub forge: Option<Box<dyn Forge>>,
}

impl<'a> Site<'a> {
    /// Fails, before anything has changed, if a remote, a tool, a token or a permission is missing.
    pub fn connect(
        loaded: &'a Loaded,
        options: &'a Options,
        cancel: &Cancel,
        say: Say,
    ) -> Result<Self> {
        let Loaded { repo, plan, .. } = loaded;
        let remote = options.settings.remote.as_str();
        let urls = repo.remote_urls(remote);
        let address = urls.iter().find_map(|url| Address::parse(url));
        let mut site = Self {
            loaded,
            deadline: Deadline::new(plan.settings.timeout, cancel),
            base: local_base(loaded, remote)?,
            remote,
            pushed: Tips::new(),
            kind: options
                .settings
                .forge
                .or(address.as_ref().and_then(Address::kind)),
            forge: None,
        };
        if options.until == Until::Branches {
            site.read_tracking_branches()?;
            return Ok(site);
        } else if urls.is_empty() {
            return Err(Error::refused(
                format!("this repository has no remote `{remote}`"),
                "add it, name another with --remote, or pass --no-push for local branches only",
            ));
        }
        if options.until == Until::PullRequests {
            site.kind = site.kind.or_else(|| forge::recognize(address.as_ref()?));
            let mut forge = match (site.kind, &address) {
                (Some(kind), Some(address)) => forge::connect(kind, address, cancel, say)?,
                _ => return Err(no_forge(remote, address.as_ref())),
            };
            forge.check_access()?;
            site.forge = Some(forge);
        }
        site.fetch()?;
        Ok(site)
    }

    /// Gets the base and the slices' branches as the remote has them now.
    pub fn fetch(&mut self) -> Result<()> {
        let Loaded {
            repo, plan, target, ..
        } = self.loaded;
        let (remote, name) = (self.remote, self.base.name.clone());
        let slices = SliceName::branch_prefix(&plan.settings.name) + "*";
        let cannot_fetch = |why: String| {
            Error::refused(
                format!("cannot fetch {name} from {remote}: {why}"),
                format!(
                    "check `git remote -v` and your credentials, and that {remote} has that branch"
                ),
            )
        };
        Branch::new(&name).ok_or_else(|| cannot_fetch("it is no branch".to_owned()))?;
        let fetched = repo.fetch_branches(remote, &[&name, &slices], &self.deadline);
        fetched.map_err(|error| cannot_fetch(error.to_string()))?;
        let there = repo.resolve(&format!("refs/remotes/{remote}/{name}"))?;
        let there = there.ok_or_else(|| cannot_fetch("it is gone".to_owned()))?;

        // They would be published inside a slice, which the user has not asked for.
        if let Some(shared) = repo.merge_base(&target.tip, &self.base.commit)?
            && let unpushed @ 1.. = repo.count_missing(&shared, &[&there])?
        {
            return Err(Error::refused(
                format!(
                    "{} builds on {} of {name} that {remote} lacks",
                    target.branch,
                    count(unpushed, "commit")
                ),
                format!("push {name} first"),
            ));
        }
        self.base.commit = there;
        self.read_tracking_branches()
    }

    fn read_tracking_branches(&mut self) -> Result<()> {
        let Loaded { repo, plan, .. } = self.loaded;
        let refs = format!("refs/remotes/{}", self.remote);
        self.pushed = slices::tips(repo, &plan.settings.name, &refs)?;
        if let Some(there) = repo.resolve(&format!("{refs}/{}", self.base.name))?
            && repo.contains(&there, &self.base.commit)?
        {
            self.base.commit = there;
        }
        Ok(())
    }
}

fn local_base(loaded: &Loaded, remote: &str) -> Result<Base> {
    let (settings, target) = (&loaded.plan.settings, &loaded.target);
    let mut base = target.base.clone().ok_or_else(|| base::no_base(settings))?;
    if let Some(held) = &target.held {
        return Err(Error::refused(
            format!("a sync of {held} is under way on {}", target.branch),
            "finish it with `fanout run`",
        ));
    } else if base.name == settings.target {
        return Err(Error::refused(
            format!(
                "the plan lands on {} itself, so there is nothing to merge into it",
                base.name
            ),
            "give the plan a `target` other than its `base`",
        ));
    } else if !base.is_trusted() || base.name == "HEAD" {
        return Err(Error::refused(
            format!(
                "the plan has no `base`, and this clone does not know which branch {} began on",
                target.branch
            ),
            format!(
                "set `base` in {}, as in base = \"main\"",
                settings.path.display()
            ),
        ));
    }
    let prefixes = [format!("{remote}/"), "refs/heads/".to_owned()];
    if let Some(name) = prefixes
        .iter()
        .find_map(|prefix| base.name.strip_prefix(prefix))
    {
        base.name = name.to_owned();
    }
    Ok(base)
}

fn no_forge(remote: &str, address: Option<&Address>) -> Error {
    let push_only = "pass --no-open to push the branches only";
    match address {
        Some(address) => Error::refused(
            format!("cannot tell which forge {} is", address.host),
            format!(
                "set `forge` under [pr] in the plan to \"github\", \"gitlab\" or \"gitea\", or {push_only}"
            ),
        ),
        None => Error::refused(format!("the remote `{remote}` is on no forge"), push_only),
    }
}
