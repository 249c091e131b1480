//! From an item's permissions to those whom they let read it.

use std::collections::BTreeSet;

use bailiwick_model::{Name, Principal, Time};
use bailiwick_token::outside::is_guid;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// Other levels, such as limited access, do not show a file's content.
const READING_ROLES: [&str; 3] = ["read", "write", "owner"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Grant {
    pub to: Grantee,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

/// All but the first are looked up in each round, since no change of their members is announced.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grantee {
    Known(Principal),
    SignInName(String),
    OwnersOf(Name),
    /// Its number means something only within its site.
    SiteGroup(u64),
}

/// A permission names someone in a way that this release does not know.
#[derive(Debug, PartialEq)]
pub struct Unmapped;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Permission {
    #[serde(default)]
    roles: Vec<String>,
    link: Option<Link>,
    invitation: Option<IgnoredAny>,
    granted_to_v2: Option<Identities>,
    #[serde(default)]
    granted_to_identities_v2: Vec<Identities>,
    expiration_date_time: Option<Time>,
}

#[derive(Deserialize)]
struct Link {
    scope: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identities {
    user: Option<Identity>,
    group: Option<Identity>,
    application: Option<IgnoredAny>,
    site_user: Option<Identity>,
    site_group: Option<Identity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    id: Option<String>,
    login_name: Option<String>,
}

pub fn grants(permissions: &[Permission]) -> Result<BTreeSet<Grant>, Unmapped> {
    let mut grants = BTreeSet::new();
    for permission in permissions {
        // Any other link serves whoever holds it, which a search must not stand in for.
        let names_people = permission
            .link
            .as_ref()
            .is_none_or(|link| link.scope.as_deref().is_none_or(|scope| scope == "users"));
        if !names_people || !permission.roles.iter().any(|role| READING_ROLES.contains(&&**role)) {
            continue;
        }
        let named: Vec<_> =
            permission.granted_to_v2.iter().chain(&permission.granted_to_identities_v2).collect();
        if named.is_empty() && permission.link.is_none() && permission.invitation.is_none() {
            return Err(Unmapped);
        }
        // The first instant of the year 1 means never.
        let until = permission.expiration_date_time.filter(|end| *end > Time::default());
        for identities in named {
            grants.extend(identities.grantee()?.map(|to| Grant { to, until }));
        }
    }
    Ok(grants)
}

impl Identities {
    fn grantee(&self) -> Result<Option<Grantee>, Unmapped> {
        let id = |identity: &Option<Identity>| identity.as_ref()?.id.as_deref().and_then(object_id);
        let login = self.site_user.as_ref().and_then(|user| user.login_name.as_deref());
        if let Some(user) = id(&self.user) {
            return Ok(Some(Grantee::Known(Principal::user(&user))));
        }
        // Before `group`, which does not tell a group's owners from its members.
        if let Some(login) = login {
            return of_login(login);
        }
        if let Some(group) = &self.site_group {
            let number = group.id.as_ref().and_then(|id| id.parse().ok());
            return number.map(|number| Some(Grantee::SiteGroup(number))).ok_or(Unmapped);
        }
        match id(&self.group) {
            Some(group) => Ok(Some(Grantee::Known(Principal::group(&group)))),
            // An application, or an address that no account has claimed yet.
            None if self.application.is_some()
                || self.user.as_ref().is_some_and(|user| user.id.is_none()) =>
            {
                Ok(None)
            }
            None => Err(Unmapped),
        }
    }
}

/// Reads one of SharePoint's claims. `None` for what is no person.
pub fn of_login(login: &str) -> Result<Option<Grantee>, Unmapped> {
    let login = login.to_lowercase();
    let group = |id: &str| object_id(id).map(|id| Grantee::Known(Principal::group(&id))).ok_or(Unmapped);
    match login.splitn(3, '|').collect::<Vec<_>>()[..] {
        // Guests who sign in with a mailed code have no account.
        ["i:0#.f", "membership", name]
            if name.starts_with("urn%3aspo%3a") || name.starts_with("urn:spo:") =>
        {
            Ok(None)
        }
        ["i:0#.f", "membership", name] if name.contains('@') => Ok(Some(Grantee::SignInName(name.into()))),
        ["c:0t.c", "tenant", id] => group(id).map(Some),
        ["c:0o.c", "federateddirectoryclaimprovider", id] => match id.strip_suffix("_o") {
            Some(id) => object_id(id).map(|id| Some(Grantee::OwnersOf(id))).ok_or(Unmapped),
            None => group(id).map(Some),
        },
        // The second takes in guests too, whom `everyone` leaves out.
        ["c:0-.f", "rolemanager", all] if all.starts_with("spo-grid-all-users") => {
            Ok(Some(Grantee::Known(Principal::EVERYONE)))
        }
        ["c:0(.s", "true"] => Ok(Some(Grantee::Known(Principal::EVERYONE))),
        ["sharepoint\\system"] | ["i:0i.t", _, _] => Ok(None),
        _ => Err(Unmapped),
    }
}

/// A GUID, spelled as tokens spell it. A site's own small numbers are in no token, and must not pass for one.
pub fn object_id(text: &str) -> Option<Name> {
    Some(text.to_ascii_lowercase()).filter(|text| is_guid(text))?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const ID: &str = "0a1b2c3d-0000-4000-8000-00000000000f";

    fn read(mut permission: Value) -> Result<Vec<Grantee>, Unmapped> {
        permission.as_object_mut().unwrap().entry("roles").or_insert(json!(["read"]));
        Ok(grants(&[serde_json::from_value(permission).unwrap()])?
            .into_iter()
            .map(|grant| grant.to)
            .collect())
    }

    #[test]
    fn only_a_link_to_named_people_grants_anything() {
        let people = json!([{"user": {"id": ID.to_uppercase()}}, {"user": {"email": "new@example.com"}}]);
        let link = |link: Value| read(json!({"link": link, "grantedToIdentitiesV2": people}));
        for scope in ["anonymous", "organization", "existingAccess", "unheardOf"] {
            assert_eq!(link(json!({"scope": scope})), Ok(Vec::new()), "{scope}");
        }
        let user = Grantee::Known(format!("user:{ID}").parse().unwrap());
        assert_eq!(link(json!({"scope": "users"})), Ok(vec![user]));
    }

    #[test]
    fn what_shows_no_content_to_any_person_grants_nothing() {
        for permission in [
            json!({"roles": ["SP.Limited Access"], "grantedToV2": {"user": {"id": ID}}}),
            json!({"invitation": {"email": "new@example.com"}}),
            json!({"grantedToV2": {"application": {"id": ID}}}),
            json!({"grantedToV2": {"siteUser": {"id": "1073741823", "loginName": "SHAREPOINT\\system"}}}),
        ] {
            assert_eq!(read(permission.clone()), Ok(Vec::new()), "{permission}");
        }
    }

    #[test]
    fn a_groups_owners_are_not_its_members() {
        let login = format!("c:0o.c|federateddirectoryclaimprovider|{ID}_o");
        let owners =
            json!({"grantedToV2": {"group": {"id": ID}, "siteUser": {"id": "6", "loginName": login}}});
        assert_eq!(read(owners), Ok(vec![Grantee::OwnersOf(ID.parse().unwrap())]));
    }

    #[test]
    fn an_unknown_grantee_is_not_guessed_at() {
        for named in [
            json!({"siteUser": {"id": "7", "loginName": "c:0!.s|windows"}, "group": {"id": ID}}),
            json!({"siteUser": {"id": "7"}}),
            json!({"user": {"id": "7"}}),
            json!({"device": {"id": ID}}),
            Value::Null,
        ] {
            assert_eq!(read(json!({"grantedToV2": named})), Err(Unmapped), "{named}");
        }
    }
}
