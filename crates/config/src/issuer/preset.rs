//! Where each provider puts its claims, and the settings that cannot work with it.

use bailiwick_model::Result;
use bailiwick_token::outside::{ClaimPath, ClaimPaths, Preset, TENANT_ID, Tenants, Terms, is_guid};

use super::require;

/// The Entra directory of all personal Microsoft accounts.
const PERSONAL_ACCOUNTS: &str = "9188040d-6c67-4c5b-b112-36a304b66dad";

/// The usual claims, and the one that tells tenants apart.
pub(super) fn claims(preset: Option<Preset>) -> (ClaimPaths, Option<ClaimPath>) {
    let claim = |name| Some(ClaimPath::of(&[name]));
    let first_of = |names: &[&str]| names.iter().map(|name| ClaimPath::of(&[name])).collect();
    let plain = ClaimPaths {
        subject: first_of(&["sub"]),
        groups: claim("groups"),
        roles: claim("roles"),
        guest: None,
        fleet: None,
        act: None,
    };
    match preset {
        None => (plain, None),
        // `sub` differs per application.
        Some(Preset::Entra) => {
            (ClaimPaths { subject: first_of(&["oid"]), guest: claim("acct"), ..plain }, claim("tid"))
        }
        Some(Preset::Auth0) => {
            (ClaimPaths { groups: None, roles: claim("permissions"), ..plain }, claim("org_id"))
        }
        Some(Preset::Keycloak) => (
            ClaimPaths { roles: Some(ClaimPath::of(&["realm_access", "roles"])), ..plain },
            claim("organization"),
        ),
        // `sub` is the login, which can change. An application has no `uid`.
        Some(Preset::Okta) => (ClaimPaths { subject: first_of(&["uid", "cid"]), roles: None, ..plain }, None),
        Some(Preset::Cognito) => (ClaimPaths { groups: claim("cognito:groups"), roles: None, ..plain }, None),
    }
}

pub(super) fn check(terms: &Terms) -> Result<()> {
    let url = &terms.url;
    match terms.preset {
        Some(Preset::Entra) => return check_entra(terms),
        Some(Preset::Auth0) => {
            require(url.ends_with('/'), "url", "Auth0's issuer ends in a slash")?;
            let dropped = ["groups", "roles"].map(|name| Some(ClaimPath::of(&[name])));
            require(
                !dropped.contains(&terms.claims.groups) && !dropped.contains(&terms.claims.roles),
                "claims",
                "Auth0 drops custom claims named groups or roles; name them by a URL",
            )?;
        }
        Some(Preset::Okta) => require(
            url.contains("/oauth2/"),
            "url",
            "only the tokens of a custom authorization server (…/oauth2/ID) can be verified",
        )?,
        _ => {}
    }
    require(!url.contains(TENANT_ID), "url", "{tenantid} needs the preset entra")
}

fn check_entra(terms: &Terms) -> Result<()> {
    if let Tenants::ByClaim(path, tenants) = &terms.tenants {
        require(*path == ClaimPath::of(&["tid"]), "claims.tenant", "with Entra, tenants go by tid")?;
        require(tenants.keys().all(|key| is_guid(key)), "tenants", "each key must be a lower-case GUID")?;
        let can_sign = |key: &String| terms.url.contains(TENANT_ID) || terms.url.contains(key);
        require(
            tenants.keys().all(can_sign),
            "tenants",
            "for several directories, put {tenantid} in the url",
        )?;
    }
    for url in terms.issuer_urls() {
        require(
            url.split('/').any(is_guid),
            "url",
            "must hold the directory's id as a lower-case GUID, or {tenantid} with `tenants` listing the ids",
        )?;
        require(!url.contains(PERSONAL_ACCOUNTS), "tenant", "anyone can open an account in that directory")?;
    }
    require(
        terms.claims.subject == [ClaimPath::of(&["oid"])],
        "claims.subject",
        "with Entra, only oid is both lasting and the same for every application",
    )
}
