//! Chooses a store's credentials. Left without any, `object_store` would ask the machine's metadata
//! service in silence, so that is ruled out here, before a client exists.

use std::collections::BTreeMap;

/// Turns the same on as the config key, for commands that take no config.
const INSTANCE_VARIABLE: &str = "GRAPHMILL_INSTANCE_CREDENTIALS";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cloud {
    Amazon,
    Google,
    Azure,
}

/// What a process has to choose from.
pub struct Means {
    pub variables: BTreeMap<String, String>,
    /// Whether `gcloud auth application-default login` has left its file.
    pub has_gcloud_login: bool,
    pub may_ask_instance: bool,
}

/// A way to sign in: its name, and the variables that it needs. One that ends with `=true` must say so.
type Way = (&'static str, &'static [&'static str]);

impl Cloud {
    fn prefix(self) -> &'static str {
        match self {
            Cloud::Amazon => "AWS_",
            Cloud::Google => "GOOGLE_",
            Cloud::Azure => "AZURE_",
        }
    }

    /// The first is the one that an error names. Azure's names are those of `object_store`.
    fn ways(self) -> &'static [Way] {
        match self {
            Cloud::Amazon => &[
                ("keys", &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]),
                ("web identity", &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"]),
                ("task role", &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"]),
                (
                    "pod identity",
                    &[
                        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
                        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
                    ],
                ),
                ("none", &["AWS_SKIP_SIGNATURE=true"]),
            ],
            Cloud::Google => &[
                ("file", &["GOOGLE_APPLICATION_CREDENTIALS"]),
                ("account", &["GOOGLE_SERVICE_ACCOUNT"]),
                ("account", &["GOOGLE_SERVICE_ACCOUNT_PATH"]),
                ("account", &["GOOGLE_SERVICE_ACCOUNT_KEY"]),
                ("token", &["GOOGLE_BEARER_TOKEN"]),
                ("none", &["GOOGLE_SKIP_SIGNATURE=true"]),
            ],
            Cloud::Azure => &[
                ("access_key", &["AZURE_STORAGE_ACCOUNT_KEY"]),
                ("access_key", &["AZURE_STORAGE_ACCESS_KEY"]),
                ("bearer_token", &["AZURE_STORAGE_TOKEN"]),
                (
                    "workload_identity",
                    &["AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE"],
                ),
                ("client_secret", &["AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_CLIENT_SECRET"]),
                ("sas_token", &["AZURE_STORAGE_SAS_TOKEN"]),
                ("sas_token", &["AZURE_STORAGE_SAS_KEY"]),
                ("azure_cli", &["AZURE_USE_AZURE_CLI=true"]),
                ("azure_cli", &["AZURE_STORAGE_USE_EMULATOR=true"]),
                // Nothing is signed, so this is never asked.
                ("azure_cli", &["AZURE_SKIP_SIGNATURE=true"]),
            ],
        }
    }

    /// The settings of a client, by the names of `object_store`; or why there can be none.
    pub fn settings(self, means: &Means) -> Result<BTreeMap<String, String>, String> {
        let is_met = |need: &str| {
            let name = need.trim_end_matches("=true");
            means.variables.get(name).is_some_and(|value| match name == need {
                true => !value.is_empty(),
                false => value == "1" || value.eq_ignore_ascii_case("true"),
            })
        };
        let way = self.ways().iter().find(|(_, needs)| needs.iter().all(|need| is_met(need)));
        let may_ask = means.may_ask_instance || is_met(&format!("{INSTANCE_VARIABLE}=true"));
        if way.is_none() && !may_ask && !(self == Cloud::Google && means.has_gcloud_login) {
            return Err(format!(
                "there are no credentials: set {}, or another way of docs/cloud.md; or let it ask this \
                 machine's metadata service, with the config key `instance-credentials = true` or with \
                 {INSTANCE_VARIABLE}=true",
                self.ways()[0].1.join(" and ")
            ));
        }
        let own = means.variables.iter();
        let own = own.filter(|(name, value)| name.starts_with(self.prefix()) && !value.is_empty());
        let mut settings =
            BTreeMap::from_iter(own.map(|(name, value)| (name.to_lowercase(), value.clone())));
        if self == Cloud::Azure {
            let way = way.map_or("managed_identity", |way| way.0);
            settings.insert("azure_credential_type".into(), way.into());
        }
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn means(variables: &str, may_ask_instance: bool) -> Means {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let variables = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        Means { variables, has_gcloud_login: false, may_ask_instance }
    }

    #[test]
    fn the_metadata_service_is_left_alone_unless_it_is_allowed() {
        let lacking = [
            "",
            "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= GOOGLE_SERVICE_ACCOUNT=",
            "AWS_ROLE_ARN=r AZURE_CLIENT_ID=c AZURE_CREDENTIAL_TYPE=managed_identity",
            "AWS_SKIP_SIGNATURE=false GRAPHMILL_INSTANCE_CREDENTIALS=false",
        ];
        for cloud in [Cloud::Amazon, Cloud::Google, Cloud::Azure] {
            for variables in lacking {
                let refusal = cloud.settings(&means(variables, false)).unwrap_err();
                assert!(refusal.contains("instance-credentials"), "{refusal}");
                assert!(cloud.settings(&means(variables, true)).is_ok());
            }
            assert!(cloud.settings(&means("GRAPHMILL_INSTANCE_CREDENTIALS=true", false)).is_ok());
        }
    }

    #[test]
    fn each_cloud_gets_its_own_variables() {
        let all = means(
            "AWS_ROLE_ARN=r AWS_WEB_IDENTITY_TOKEN_FILE=f AZURE_STORAGE_SAS_TOKEN=s AZURE_CREDENTIAL_TYPE=auto",
            false,
        );
        let amazon = Cloud::Amazon.settings(&all).unwrap();
        assert_eq!(Vec::from_iter(amazon.keys()), ["aws_role_arn", "aws_web_identity_token_file"]);
        assert_eq!(Cloud::Azure.settings(&all).unwrap()["azure_credential_type"], "sas_token");
        assert!(Cloud::Google.settings(&all).is_err());
    }
}
