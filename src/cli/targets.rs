//! Sorts manifests by Warehouse and table, and finds the URL of each Warehouse.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use secrecy::SecretString;

use super::Error;
use super::manifests::{Manifests, Namespaced};
use crate::api::WarehouseSpec;
use crate::store::WarehouseRef;
use crate::suite::{Config, Suite, WarehouseConfig};

/// A Warehouse, and what to check on it.
pub struct Target {
    pub at: WarehouseRef,
    pub warehouse: WarehouseConfig,
    pub url: SecretString,
    pub suites: Vec<Suite>,
}

/// A namespace, if one is named, and a Warehouse's name.
type Place<'a> = (Option<&'a str>, &'a str);

pub fn resolve(manifests: &Manifests, urls: &[String]) -> Result<Vec<Target>, Error> {
    let mut groups: BTreeMap<Place, Vec<&Config>> = BTreeMap::new();
    let mut places = BTreeMap::new();
    for config in &manifests.configs {
        let place = match places.entry((&config.namespace, &config.object.warehouse)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => *new.insert(place_of(config, manifests)?),
        };
        groups.entry(place).or_default().push(&config.object);
    }
    if groups.is_empty() {
        return Err(Error::Usage("found no QualityCheck or TableValidations to check".into()));
    }
    let mut given = given_urls(urls, &groups.keys().copied().collect::<Vec<_>>())?;

    let mut targets = Vec::new();
    for (place, configs) in groups {
        let suites = Suite::of_configs(&configs);
        if !suites.is_empty() {
            let (warehouse, url) = warehouse_at(place, manifests, given.remove(&place))?;
            let at = WarehouseRef { namespace: place.0.unwrap_or_default().into(), name: place.1.into() };
            targets.push(Target { at, warehouse, url, suites });
        }
    }
    Ok(targets)
}

/// For a command about one resource.
pub fn warehouse_of(
    config: &Namespaced<Config>,
    manifests: &Manifests,
    urls: &[String],
) -> Result<(WarehouseConfig, SecretString), Error> {
    let place = place_of(config, manifests)?;
    warehouse_at(place, manifests, given_urls(urls, &[place])?.remove(&place))
}

pub fn given_url(urls: &[String], warehouse: &str) -> Result<Option<SecretString>, Error> {
    Ok(given_urls(urls, &[(None, warehouse)])?.into_values().next().map(Into::into))
}

fn warehouse_at(
    (namespace, name): Place,
    manifests: &Manifests,
    url: Option<&str>,
) -> Result<(WarehouseConfig, SecretString), Error> {
    let declared = manifests
        .warehouses
        .iter()
        .find(|known| (known.namespace.as_deref(), &*known.object.name) == (namespace, name));
    let warehouse = match declared {
        Some(declared) => declared.object.clone(),
        None => {
            WarehouseConfig::new(name, &WarehouseSpec::default()).map_err(|cause| Error::Usage(cause.to_string()))?
        }
    };
    let url = url.or(warehouse.connection.url.as_deref()).map(SecretString::from).ok_or_else(|| {
        let why = if declared.is_some() { "keeps its URL in a Secret" } else { "is not among the manifests" };
        Error::Usage(format!("the Warehouse \"{name}\" {why}; give its URL with --url or ASSAY_URL"))
    })?;
    Ok((warehouse, url))
}

/// A manifest that names no namespace can be applied to any, so it goes with those that name one.
fn place_of<'a>(config: &'a Namespaced<Config>, manifests: &'a Manifests) -> Result<Place<'a>, Error> {
    let (own, name) = (config.namespace.as_deref(), config.object.warehouse.as_str());
    let declared = manifests.warehouses.iter().filter(|warehouse| warehouse.object.name == name);
    let mut namespaces: Vec<_> = declared.map(|warehouse| warehouse.namespace.as_deref()).collect();
    if namespaces.is_empty() && own.is_none() {
        let users = manifests.configs.iter().filter(|other| other.object.warehouse == name);
        namespaces.extend(users.filter_map(|other| other.namespace.as_deref()).take(1).map(Some));
    }
    if namespaces.contains(&own) {
        return Ok((own, name));
    }
    namespaces.retain(|namespace| own.is_none() || namespace.is_none());
    match namespaces[..] {
        [] => Ok((own, name)),
        [only] => Ok((only, name)),
        _ => Err(Error::Usage(format!(
            "several namespaces have a Warehouse \"{name}\"; give {}/{} a namespace",
            config.object.kind, config.object.name
        ))),
    }
}

fn given_urls<'a, 'u>(urls: &'u [String], places: &[Place<'a>]) -> Result<BTreeMap<Place<'a>, &'u str>, Error> {
    let label =
        |(namespace, name): &Place| namespace.map_or(name.to_string(), |namespace| format!("{namespace}/{name}"));
    let mut given = BTreeMap::new();
    for text in urls.iter().filter(|text| !text.is_empty()) {
        // An equals sign after the scheme's colon belongs to the URL.
        let (name, url) = match text.split_once('=') {
            Some((name, url)) if !name.contains(':') => (Some(name), url),
            _ => (None, text.as_str()),
        };
        let exact: Vec<_> = places.iter().filter(|place| name.is_none_or(|name| name == label(place))).collect();
        let meant =
            if exact.is_empty() { places.iter().filter(|place| name == Some(place.1)).collect() } else { exact };
        let [place] = meant[..] else {
            let known: Vec<_> = places.iter().map(label).collect();
            return Err(Error::Usage(format!(
                "write --url NAME=URL, where NAME is a Warehouse in use: {}",
                known.join(", ")
            )));
        };
        if given.insert(*place, url).is_some() {
            return Err(Error::Usage(format!("--url is given twice for the Warehouse \"{}\"", label(place))));
        }
    }
    Ok(given)
}
