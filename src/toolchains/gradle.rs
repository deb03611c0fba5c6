//! Gradle. Its daemons register in its home folder, so a stage finds only its own.

use std::path::PathBuf;

use super::{Project, Proposal, Toolchain, User, links_to, read};
use crate::sandbox::Host;

pub struct Gradle;

impl Toolchain for Gradle {
    fn folders(&self) -> &'static [(&'static str, &'static str)] {
        &[("GRADLE_USER_HOME", "gradle")]
    }

    fn downloads(&self) -> &'static [&'static str] {
        &[
            "gradle/caches/modules-2/files-*/*/*/*/*",
            "gradle/caches/modules-2/metadata-*/descriptors/*/*/*/*",
            "gradle/caches/modules-2/metadata-*/*.bin",
            "gradle/caches/*/generated-gradle-jars/*.jar",
            "gradle/jdks/*",
            "gradle/wrapper/dists/*/*",
        ]
    }

    fn links(&self, host: &Host) -> Vec<(PathBuf, PathBuf)> {
        let users = host.folder("GRADLE_USER_HOME", ".gradle");
        let names = ["gradle.properties", "init.d", "init.gradle"];
        names.map(|name| links_to(&users, name, "gradle")).concat()
    }

    fn registry_settings(&self, user: &User<'_>) -> Vec<String> {
        let users = user.host.folder("GRADLE_USER_HOME", ".gradle");
        let mut settings = vec![read(&users.join("init.gradle"))];
        for line in read(&users.join("gradle.properties")).lines() {
            let port = line.split_once(".proxyPort=").map(|(_, port)| port.trim());
            settings.extend(port.map(|port| format!("proxy:{port}")));
        }
        settings
    }

    fn propose(&self, project: &Project<'_>) -> Option<Proposal> {
        project.first(&[("gradlew", None, "./gradlew test")])
    }
}
