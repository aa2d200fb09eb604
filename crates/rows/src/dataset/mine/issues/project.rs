//! Where a project's issues are, and the token that goes there.

use anyhow::Result;
use reqwest::Url;

use locarena_base::error::{OrRefuse, refuse};
use locarena_base::secrets;
use locarena_base::text::pattern;

pub struct Project {
    host: String,
    /// `owner/name`, or on GitLab `group/subgroup/name`.
    pub path: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Forge {
    GitHub,
    GitLab,
}

impl Project {
    /// From a git remote, or the address of the project's or an issue's page. A login in it is dropped.
    pub fn at(address: &str) -> Option<Project> {
        let hosted = pattern!(
            r"(?x) ^(?: [\w+]+:// (?:[^/]*@)? (?<host>[\w.-]+) (?::[0-9]+)? / | (?:[^/]*@)? (?<ssh>[\w.-]+) :/? )
              (?<path> \w[\w.-]* (?:/\.?\w[\w.-]*)+? ) (?:/-/.* | /issues(?:/[0-9]+)? | /pull/[0-9]+)? /? (?:\?.*)? $"
        );
        let parts = hosted.captures(address.trim())?;
        let host = parts.name("host").or(parts.name("ssh"))?.as_str();
        // GitHub and GitLab have these for ssh over port 443.
        let host = pattern!(r"^(www|ssh|altssh)\.").replace(host, "");
        Some(Project {
            host: host.to_lowercase(),
            path: parts["path"].trim_end_matches(".git").to_string(),
        })
    }

    /// A token goes only to the public host, or to an address that the user set. A clone's remote can't redirect it.
    pub fn api(&self) -> Result<(Forge, Url)> {
        for forge in [Forge::GitHub, Forge::GitLab] {
            let url = forge.api()?;
            let api_host = url.host_str().unwrap_or_default();
            let is_served = self.host == forge.public_host()
                || self.host == api_host.strip_prefix("api.").unwrap_or(api_host);
            if is_served {
                return Ok((forge, url));
            }
        }
        let host = &self.host;
        refuse!(
            "--issues: {host} is neither github.com nor gitlab.com; set GITHUB_API_URL=https://{host}/api/v3 \
             or GITLAB_API_URL=https://{host}/api/v4, or give --issues the project's address or an export"
        );
    }
}

impl Forge {
    fn public_host(self) -> &'static str {
        match self {
            Forge::GitHub => "github.com",
            Forge::GitLab => "gitlab.com",
        }
    }

    fn api(self) -> Result<Url> {
        let (variables, public): (&[&str], _) = match self {
            Forge::GitHub => (&["GITHUB_API_URL"], "https://api.github.com"),
            Forge::GitLab => (
                &["GITLAB_API_URL", "CI_API_V4_URL"],
                "https://gitlab.com/api/v4",
            ),
        };
        for variable in variables {
            let Some(given) = secrets::var(variable) else {
                continue;
            };
            secrets::hide_in_url(&given);
            let url = Url::parse(given.trim()).ok();
            return url
                .filter(|url| matches!(url.scheme(), "https" | "http"))
                .or_refuse(|| format!("{variable} must be an address such as {public}"));
        }
        Ok(Url::parse(public)?)
    }

    /// The variable that holds the token, or that should.
    pub fn token_variable(self) -> &'static str {
        match self {
            Forge::GitHub if secrets::var("GH_TOKEN").is_some() => "GH_TOKEN",
            Forge::GitHub => "GITHUB_TOKEN",
            Forge::GitLab => "GITLAB_TOKEN",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_is_read_from_remotes_and_pages() {
        for (address, host, path) in [
            ("git@github.com:acme/app.git", "github.com", "acme/app"),
            (
                "https://me:word@GitHub.com/acme/app.js/",
                "github.com",
                "acme/app.js",
            ),
            (
                "ssh://git@ssh.github.com:443/acme/app.git",
                "github.com",
                "acme/app",
            ),
            (
                "https://github.com/acme/app/issues?q=bug",
                "github.com",
                "acme/app",
            ),
            (
                "https://github.com/acme/issues",
                "github.com",
                "acme/issues",
            ),
            (
                "https://git.acme.test/a/b/app/-/issues/3",
                "git.acme.test",
                "a/b/app",
            ),
        ] {
            let project = Project::at(address).unwrap();
            assert_eq!((&*project.host, &*project.path), (host, path));
        }
        for address in [
            "",
            "/srv/git/app.git",
            "../app",
            "https://github.com/acme/../x",
        ] {
            assert!(Project::at(address).is_none(), "{address}");
        }
    }
}
