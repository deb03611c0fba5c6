//! Maven.

use std::path::Path;

use super::{Built, Product, Project, Proposal, Toolchain, User, read};
use crate::sandbox::Vars;

pub struct Maven;

impl Toolchain for Maven {
    fn folders(&self) -> &'static [(&'static str, &'static str)] {
        &[("MAVEN_USER_HOME", "maven-wrapper")]
    }

    /// From version 3.9, Maven reads on into the user's repository.
    fn variables(&self, user: &User<'_>, home: &Path) -> Vars {
        let mut options = user.host.var("MAVEN_OPTS").unwrap_or_default().to_owned();
        options.push(format!(
            " -Dmaven.repo.local={} -Dmaven.repo.local.tail={}",
            home.join("maven").display(),
            user.host.home().join(".m2/repository").display()
        ));
        Vars::from([("MAVEN_OPTS".into(), options)])
    }

    fn downloads(&self) -> &'static [&'static str] {
        &["maven-wrapper/wrapper/dists/*/*"]
    }

    /// A download comes with its checksum, which `mvn install` does not write. A snapshot can change.
    fn compiled(&self, built: &Built<'_>) -> Vec<Product> {
        let mut products = Vec::new();
        for entry in walkdir::WalkDir::new(built.home.join("maven"))
            .into_iter()
            .flatten()
        {
            let name = entry.file_name().to_string_lossy();
            let is_release = !entry.path().to_string_lossy().contains("-SNAPSHOT")
                && !name.starts_with("maven-metadata");
            if let Ok(checksum) = entry.path().strip_prefix(built.home)
                && name.ends_with(".sha1")
                && is_release
            {
                products.extend(
                    [checksum.with_extension(""), checksum.to_owned()].map(Product::InHome),
                );
            }
        }
        products
    }

    fn registry_settings(&self, user: &User<'_>) -> Vec<String> {
        vec![read(&user.host.home().join(".m2/settings.xml"))]
    }

    fn propose(&self, project: &Project<'_>) -> Option<Proposal> {
        project.first(&[
            ("mvnw", None, "./mvnw -q test"),
            ("pom.xml", None, "mvn -q test"),
        ])
    }
}
