//! Wrapping and unwrapping under a customer's key.

use std::time::Duration;

use azure_core::http::{RequestContent, RetryOptions, StatusCode};
use azure_security_keyvault_keys::models::{
    EncryptionAlgorithm, KeyClientWrapKeyOptions, KeyOperationParameters, KeyOperationResult,
};
use azure_security_keyvault_keys::{KeyClient, KeyClientOptions};
use bailiwick_config::{KeyVault, VaultKey, Wrapped};
use bailiwick_model::{Error, Result};

use super::{Azure, has_domain};

/// A request may be waiting.
const PATIENCE: Duration = Duration::from_secs(5);

impl KeyVault for Azure {
    fn wrap(&self, key: &VaultKey, secret: &[u8]) -> Result<Wrapped> {
        let options = KeyClientWrapKeyOptions { key_version: key.version.clone(), ..Default::default() };
        let answer = self.operate(async {
            self.keys(key)?.wrap_key(&key.name, request(secret)?, Some(options)).await?.into_model()
        })?;
        // Only the version is taken from the answer, which must not send the next token elsewhere.
        let version = answer.kid.and_then(|id| id.parse::<VaultKey>().ok()?.version);
        let (version, bytes) = version.zip(answer.result).ok_or_else(incomplete)?;
        Ok(Wrapped { key: VaultKey { version: Some(version), ..key.clone() }, bytes })
    }

    fn unwrap(&self, Wrapped { key, bytes }: &Wrapped) -> Result<Vec<u8>> {
        let version = key.version.as_deref().unwrap_or_default();
        let answer = self.operate(async {
            self.keys(key)?.unwrap_key(&key.name, version, request(bytes)?, None).await?.into_model()
        })?;
        answer.result.ok_or_else(incomplete)
    }
}

impl Azure {
    fn keys(&self, key: &VaultKey) -> azure_core::Result<KeyClient> {
        let mut options = KeyClientOptions {
            verify_challenge_resource: Some(has_domain(&key.vault)),
            ..Default::default()
        };
        // The caller asks again, well before it has to stop using the key.
        options.client_options.retry = RetryOptions::none();
        KeyClient::new(key.vault.as_str(), self.credential.clone(), Some(options))
    }

    fn operate(
        &self,
        call: impl Future<Output = azure_core::Result<KeyOperationResult>>,
    ) -> Result<KeyOperationResult> {
        self.run(PATIENCE, call)?.map_err(|error| match error.http_status() {
            // The key is disabled or deleted, or this identity may no longer use it.
            Some(StatusCode::Forbidden | StatusCode::NotFound) => Error::forbidden(error),
            _ => Error::unavailable(error),
        })
    }
}

fn request(value: &[u8]) -> azure_core::Result<RequestContent<KeyOperationParameters>> {
    let (algorithm, value) = (Some(EncryptionAlgorithm::RsaOaep256), Some(value.into()));
    KeyOperationParameters { algorithm, value, ..Default::default() }.try_into()
}

fn incomplete() -> Error {
    Error::unavailable("the vault's answer is incomplete")
}
