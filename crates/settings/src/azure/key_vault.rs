//! Reading one secret.

use std::sync::Arc;

use azure_security_keyvault_secrets::models::SecretClientGetSecretOptions;
use azure_security_keyvault_secrets::{SecretClient, SecretClientOptions};
use bailiwick_model::{Clock, Error, Result, SystemClock};

use super::{Azure, KeyVault, has_domain};
use crate::Origin;
use crate::secrets::Secrets;

impl Azure {
    pub(super) fn read_secret(
        self: &Arc<Self>,
        vault: &KeyVault,
        name: String,
        theirs: &str,
        secrets: &mut Secrets,
    ) -> Result<()> {
        let origin = Origin::KeyVault(theirs.into());
        let (azure, vault, theirs) = (self.clone(), vault.clone(), theirs.to_owned());
        let told = format!("{name} (from {origin})");
        let lookup = move || {
            azure.fetch(&vault, &theirs).map_err(|error| Error::new(error.code, format!("{told}: {error}")))
        };
        secrets.look_up(name, Arc::new(lookup), origin)
    }

    fn fetch(&self, vault: &KeyVault, theirs: &str) -> Result<String> {
        let (name, version) =
            theirs.split_once('/').map_or((theirs, None), |(name, version)| (name, Some(version)));
        let is_plain = |part: &str| {
            !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        if !is_plain(name) || !version.is_none_or(is_plain) {
            return Err(Error::invalid("expected NAME or NAME/VERSION, in letters, digits and hyphens"));
        }
        let options = SecretClientOptions {
            verify_challenge_resource: Some(has_domain(&vault.url)),
            ..Default::default()
        };
        let found = self.wait_for(async {
            let client = SecretClient::new(vault.url.as_str(), self.credential.clone(), Some(options))?;
            let version = SecretClientGetSecretOptions {
                secret_version: version.map(Into::into),
                ..Default::default()
            };
            client.get_secret(name, Some(version)).await?.into_model()
        })?;
        // The vault hands out expired secrets.
        let expires = found.attributes.and_then(|attributes| attributes.expires);
        if expires.is_some_and(|end| end.unix_timestamp() <= SystemClock.now().seconds()) {
            return Err(Error::invalid("has expired"));
        }
        Ok(found.value.unwrap_or_default())
    }
}
