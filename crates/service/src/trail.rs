//! The audit trail, for whoever holds the data directory.

use bailiwick_audit::{Link, Verifier};
use bailiwick_model::{Error, Name, Result};
use bailiwick_store::tenant_gone;

use crate::Service;

impl Service {
    /// Hands over each of a tenant's events (`None`: the operator's) after checking its place in its chain.
    pub fn audit_trail(
        &self,
        tenant: Option<&Name>,
        visit: &mut dyn FnMut(&Link) -> Result<()>,
    ) -> Result<()> {
        let missing =
            |error| if error == tenant_gone() { Error::not_found("there is no such tenant") } else { error };
        let (tenant, _) = self.fresh(tenant).map_err(missing)?;
        let mut verifier = Verifier::new(&tenant.key);
        tenant.store.events(&mut |link| verifier.check(&link).and_then(|()| visit(&link)))
    }
}
