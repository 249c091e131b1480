//! On a vault in this process, and a clock that the tests move. `configuration::azure` has the real client.

use std::path::Path;
use std::sync::{Arc, Mutex};

use bailiwick_config::{Config, KeyVault, VaultKey, Wrapped};
use bailiwick_model::{Error, Result};
use bailiwick_seal::{Key, Secret};
use bailiwick_service::{Custody, Restore, Restored};
use serde_json::json;

use super::{ACME, Site, rotate_acme};
use crate::support::{Cluster, Identity, World};

struct Vault {
    key: Key,
    failure: Mutex<Option<Error>>,
}

impl KeyVault for Vault {
    fn wrap(&self, key: &VaultKey, secret: &[u8]) -> Result<Wrapped> {
        self.failure.lock().unwrap().clone().map_or(Ok(()), Err)?;
        Ok(Wrapped { key: key.clone(), bytes: self.key.seal(&[], secret.into())? })
    }

    fn unwrap(&self, wrapped: &Wrapped) -> Result<Vec<u8>> {
        self.failure.lock().unwrap().clone().map_or_else(|| self.key.open(&[], wrapped.bytes.clone()), Err)
    }
}

struct Scene {
    site: Site,
    vault: Arc<Vault>,
}

impl Scene {
    fn new() -> Self {
        let vault = Arc::new(Vault { key: Key::new(&Secret::random()).unwrap(), failure: Mutex::default() });
        Self { site: Site::new(), vault }
    }

    fn config(&self, data: &str) -> Config {
        let (data, key_vault) = (Some(self.site.folder.path().join(data)), Some(self.vault.clone() as _));
        let master_key = Some(Cluster::MASTER_KEY.into());
        Config { data, key_vault, master_key, ..Config::parse("embedder = 'none'").unwrap() }
    }

    fn on_files(&self, data: &str) -> World {
        World::over(&self.config(data), self.site.clock.clone())
    }

    fn on_either_store(&self) -> World {
        let database = Cluster::standing_for(self.site.folder.path()).map(|cluster| cluster.url.clone());
        World::over(&Config { database, ..self.config("data") }, self.site.clock.clone())
    }

    fn answer(&self, failure: Option<Error>) {
        *self.vault.failure.lock().unwrap() = failure;
    }

    fn back_up(&self, to: &str) {
        let (config, to) = (self.config("data"), self.site.folder.path().join(to));
        bailiwick_service::backup(&config, self.site.clock.clone(), &to, &|| panic!()).unwrap();
    }

    fn restore(&self, from: &str, data: &str, order: Restore) -> Result<Restored> {
        let path = |name: &str| self.site.folder.path().join(Path::new(name));
        let order = Restore { from: path(from), ledger: Some(path("data/ledger")), force: true, ..order };
        bailiwick_service::restore(&self.config(data), self.site.clock.clone(), &order, &|| panic!())
    }
}

fn customers() -> Custody {
    Custody::Customer("https://acme.test/keys/bailiwick".parse().unwrap())
}

fn fill(world: &World) {
    for tenant in ["acme", "globex"] {
        world.person(Identity::of("ana").tenant(tenant)).remember(json!({"text": "walrus"}));
    }
}

/// `acme` is refused for a cause, or else served. `globex` always is.
#[track_caller]
fn assert_acme(world: &World, refusal: Option<&str>) {
    assert_eq!(world.person(Identity::of("ana").tenant("globex")).finds("walrus").len(), 1);
    let ana = world.member("ana");
    let Some(cause) = refusal else { return assert_eq!(ana.finds("walrus").len(), 1) };
    ana.post("/v1/search", json!({"query": "walrus"})).refused(503, cause);
    ana.get("/v1/memories").refused(503, cause);
    ana.write("memories", json!({"text": "more"})).refused(503, cause);
    assert!(world.service.export_tenant(&ACME, &mut |_| Ok(())).err().unwrap().message.contains(cause));
}

#[test]
fn a_withdrawn_key_closes_its_tenant_in_every_process_until_it_is_given_back() {
    let scene = Scene::new();
    let [one, busy, idle] = [(); 3].map(|()| scene.on_either_store());
    fill(&one);
    [&busy, &idle].into_iter().for_each(|world| assert_acme(world, None));
    rotate_acme(&one, &customers()).unwrap();
    assert_acme(&busy, None);

    scene.answer(Some(Error::forbidden("disabled")));
    assert_acme(&scene.on_either_store(), Some("withdrawn"));
    assert_acme(&idle, Some("withdrawn"));
    one.wait(20);
    one.service.keep_customer_keys();
    assert_acme(&one, Some("withdrawn"));
    one.wait(40);
    assert_acme(&busy, Some("withdrawn"));

    scene.answer(None);
    one.wait(2);
    [&one, &busy, &idle].into_iter().for_each(|world| assert_acme(world, None));
    rotate_acme(&one, &Custody::Operator).unwrap();
    scene.answer(Some(Error::forbidden("disabled")));
    assert_acme(&scene.on_either_store(), None);
}

#[test]
fn an_outage_is_ridden_out_for_a_minute_and_no_longer() {
    let scene = Scene::new();
    let world = scene.on_either_store();
    fill(&world);
    scene.answer(Some(Error::unavailable("down")));
    assert!(rotate_acme(&world, &customers()).is_err());
    assert_acme(&scene.on_either_store(), None);
    scene.answer(None);
    rotate_acme(&world, &customers()).unwrap();

    scene.answer(Some(Error::unavailable("down")));
    world.wait(59);
    world.service.keep_customer_keys();
    assert_acme(&world, None);
    world.wait(1);
    assert_acme(&world, Some("does not answer"));
    world.operator().delete("/v1/tenants/acme").refused(503, "does not answer");
    let made_up = bailiwick_token::PresentedKey::generate(ACME, ACME).into_text();
    world.bearing(&made_up).get("/v1/me").refused(401, "not valid");
    scene.answer(Some(Error::forbidden("deleted")));
    world.wait(2);
    world.operator().delete("/v1/tenants/acme").ok();
}

#[test]
fn no_backup_serves_a_tenant_whose_key_is_withdrawn() {
    let scene = Scene::new();
    fill(&scene.on_files("data"));
    scene.back_up("before");
    rotate_acme(&scene.on_files("data"), &customers()).unwrap();
    scene.answer(Some(Error::forbidden("disabled")));
    scene.back_up("after");
    for backup in ["before", "after"] {
        let (data, only_acme) =
            (&format!("from-{backup}"), Restore { tenant: Some(ACME), ..Restore::default() });
        scene.answer(Some(Error::forbidden("disabled")));
        assert!(scene.restore(backup, "data", only_acme).unwrap_err().message.contains("withdrawn"));
        for data in [data, "data"] {
            assert!(
                scene.restore(backup, data, Restore::default()).unwrap().left_out[0]
                    .error
                    .contains("withdrawn")
            );
            assert_acme(&scene.on_files(data), Some("withdrawn"));
        }
        scene.answer(None);
        [data, "data"].into_iter().for_each(|data| assert_acme(&scene.on_files(data), None));
    }
}

#[test]
fn after_an_adoption_the_master_key_alone_opens_no_key_of_the_tenant() {
    let scene = Scene::new();
    let (world, data) = (scene.on_files("data"), scene.site.folder.path().join("data"));
    fill(&world);
    let (before, envelope) = super::files::acme_envelope(&data, Cluster::MASTER_KEY).unwrap();
    let old =
        Key::of(&serde_json::from_value::<Vec<Secret>>(envelope["keys"]["own"]["sealing"].clone()).unwrap());
    let label = old.unwrap().label();
    assert!(super::files::labels_in_acme(&data).contains(&label));
    rotate_acme(&world, &customers()).unwrap();

    let (_, envelope) = super::files::acme_envelope(&data, Cluster::MASTER_KEY).unwrap();
    assert!(envelope["keys"]["customers"].is_object() && !envelope.to_string().contains("sealing"));
    assert!(!super::files::labels_in_acme(&data).contains(&label));
    super::files::assert_gone(&before, &data);
}

#[test]
fn a_vault_that_is_gone_costs_no_data_until_the_operator_says_so() {
    let scene = Scene::new();
    fill(&scene.on_files("data"));
    scene.back_up("before");
    scene.on_files("data").operator().post("/v1/tenants", json!({"name": "newer"})).ok();
    let (world, newer) = (scene.on_files("data"), bailiwick_model::Name::literal("newer"));
    world.service.rotate_tenant_key(Some(&newer), &customers(), &mut |_| Ok(())).unwrap();
    assert!(world.service.delete_tenant_without_key(&newer).is_err());
    drop(world);

    scene.answer(Some(Error::unavailable("no such host")));
    assert!(scene.restore("before", "data", Restore::default()).unwrap_err().message.contains("newer"));
    let world = scene.on_files("data");
    world.service.delete_tenant_without_key(&newer).unwrap();
    assert!(!world.service.has_tenant(&newer).unwrap());
    assert_eq!(super::noted(&world, bailiwick_audit::Action::DeleteTenant), 1);
}
