//! Where a remote's repository is on its forge.

use url::Url;

use crate::plan::ForgeKind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// `http` only if the remote's URL says so.
    pub scheme: &'static str,
    /// With its port, unless that is SSH's.
    pub host: String,
    /// Such as `owner/name`, without `.git`.
    pub path: String,
}

impl Address {
    /// None for a folder on this machine. A user name or password in the URL is left out.
    pub fn parse(remote_url: &str) -> Option<Self> {
        let url = match remote_url.split_once(':')? {
            (_, rest) if rest.starts_with("//") => Url::parse(remote_url),
            (host, _) if host.contains('/') => return None,
            (host, path) => Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))),
        };
        let url = url.ok()?;
        let name = url.host_str()?.to_lowercase();
        let host = match url.port().filter(|_| url.scheme().starts_with("http")) {
            Some(port) => format!("{name}:{port}"),
            // The names under which the large forges take SSH on port 443.
            None if name == "ssh.github.com" => "github.com".to_owned(),
            None if name == "altssh.gitlab.com" => "gitlab.com".to_owned(),
            None => name,
        };
        let path = url.path().trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        path.contains('/').then(|| Self {
            scheme: if url.scheme() == "http" {
                "http"
            } else {
                "https"
            },
            host,
            path: path.to_owned(),
        })
    }

    /// The forge that the host's name stands for.
    pub fn kind(&self) -> Option<ForgeKind> {
        self.host
            .split(['.', '-', ':'])
            .find_map(|word| match word {
                "github" | "ghe" => Some(ForgeKind::GitHub),
                "gitlab" => Some(ForgeKind::GitLab),
                "gitea" | "forgejo" | "codeberg" => Some(ForgeKind::Gitea),
                _ => None,
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_url_gives_the_host_and_the_repository() {
        let cases = [
            (
                "git@github.com:o/r.git",
                "https github.com o/r Some(GitHub)",
            ),
            (
                "ssh://git@ssh.github.com:443/o/r",
                "https github.com o/r Some(GitHub)",
            ),
            (
                "https://u:secret@GitLab.x.org/a/b/r.git/",
                "https gitlab.x.org a/b/r Some(GitLab)",
            ),
            (
                "ssh://git@codeberg.org:22/o/r.git",
                "https codeberg.org o/r Some(Gitea)",
            ),
            (
                "http://127.0.0.1:3000/git/o/r",
                "http 127.0.0.1:3000 git/o/r None",
            ),
            ("../a:b/r.git", ""),
            ("file:///srv/o/r.git", ""),
            ("/srv/o/r.git", ""),
        ];
        for (url, expected) in cases {
            let found = Address::parse(url)
                .map(|it| format!("{} {} {} {:?}", it.scheme, it.host, it.path, it.kind()));
            assert_eq!(found.unwrap_or_default(), expected);
        }
    }
}
