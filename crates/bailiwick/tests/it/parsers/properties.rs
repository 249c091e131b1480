//! What must hold of each parser on any bytes. Each function says whether they were understood.
//! `fuzz/` includes this file, so it uses nothing of the tests'.

use std::sync::LazyLock;

use bailiwick_model::json::{self, Object};
use bailiwick_model::{Facts, Filter, Limits, Receipt, Result};
use bailiwick_scim::{Kind, Narrowing, Patch, Query, Resource};
use bailiwick_seal::{PublicKey, Secret, Signer};
use serde_json::{Value, json};

/// Bad input is the caller's fault, never the server's.
fn understood<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert!(matches!(error.code.status(), 400 | 413), "{error}")).ok()
}

/// Takes a list of a filter and a record's metadata.
pub fn filter(input: &[u8]) -> bool {
    let Some((filter, metadata)) = understood(json::from_slice::<(Object, Object)>(input)) else {
        return false;
    };
    let facts = Facts::new(&metadata);
    let holds = |filter: Value| {
        understood(Filter::parse(filter.as_object()?, &Limits::default())).map(|it| it.matches(&facts))
    };
    // Sorting values of every type together needs an order that is total.
    let values: Vec<_> = metadata.values().collect();
    for field in metadata.keys().filter(|field| !field.starts_with('$')).take(8) {
        assert_ne!(holds(json!({field: {"$in": values}})), Some(false), "{field} is not among the values");
    }
    let Some(verdict) = holds(json!(filter)) else { return false };
    assert_ne!(holds(json!({"$not": filter})), Some(verdict));
    assert_ne!(holds(json!({"$and": [filter, {"$not": filter}]})), Some(true));
    assert_ne!(holds(json!({"$or": [filter, filter]})), Some(!verdict));
    true
}

/// Takes a list of a resource, a patch of it and a query.
pub fn scim(input: &[u8]) -> bool {
    let Some((body, patch, query)) = understood(json::from_slice::<(Object, Object, Query)>(input)) else {
        return false;
    };
    let limits = Limits::default();
    let run = |kind: Kind| {
        let empty = Resource::empty(kind);
        let made = understood(Patch::whole(kind, &body, &limits).and_then(|whole| whole.apply(&empty)))?;
        let patched = understood(Patch::parse(kind, &patch, &limits).and_then(|patch| patch.apply(&made)))?;
        assert!(!patched.name().is_empty() && patched.lookup_keys().contains(&patched.unique_key()));
        assert!(patched.attributes.keys().all(|name| !name.eq_ignore_ascii_case("password")));
        if let Some(filter) = understood(query.filter(kind))?
            && filter.matches(&patched.attributes)
            && let Some(Narrowing::Key(key)) = filter.narrowing(kind)
        {
            assert!(patched.lookup_keys().contains(&key), "a match would not be looked at");
        }
        assert!(query.window(&limits).1 <= limits.hits);
        Some(understood(query.selection(kind))?.apply(patched.attributes))
    };
    [Kind::User, Kind::Group].map(run).iter().any(Option::is_some)
}

pub const RECEIPT: &str = include_str!("../../../../../fuzz/seeds/receipt/seed.json");

/// Takes a receipt in which `KEY_ID` and `SIGNATURE` stand for those of [`RECEIPT`], which no fuzzer would guess.
pub fn receipt(input: &[u8]) -> bool {
    static SIGNED: LazyLock<(PublicKey, String)> = LazyLock::new(|| {
        let signer = Signer::new(&Secret::from_bytes(&[7; 32]).unwrap()).unwrap();
        let key = signer.public_key();
        let unsigned: Value = serde_json::from_str(&RECEIPT.replace("KEY_ID", &key.kid)).unwrap();
        (key, signer.sign(&unsigned).unwrap())
    });
    let (key, signature) = &*SIGNED;
    let filled = |text: &str| text.replace("KEY_ID", &key.kid).replace("SIGNATURE", signature);
    let text = filled(&String::from_utf8_lossy(input));
    // The two readings that `receipt verify` makes.
    let (Ok(read), Ok(document)) = (serde_json::from_str::<Receipt>(&text), serde_json::from_str(&text))
    else {
        return false;
    };
    let verifies = bailiwick_seal::verify(document, std::slice::from_ref(key)).is_ok();
    assert!(!verifies || read == serde_json::from_str(&filled(RECEIPT)).unwrap(), "{text}");
    verifies
}
