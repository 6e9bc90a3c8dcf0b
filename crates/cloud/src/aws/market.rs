//! Instance types and their prices. Each reading is of one type, or with `None` of all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use plimsoll_model::{Gpu, MachineType, Name, Price, Quantity};
use serde_json::json;

use super::api::{Api, Query, Service};
use super::wire::{InstanceType, Product, Products, SpotPrice};
use crate::remote::{Errand, Fault, Memo, Page, all_pages};
use crate::{now, warn_once};

/// They leave one product for each instance type.
const PRODUCT: [(&str, &str); 5] = [
    ("operatingSystem", "Linux"),
    ("tenancy", "Shared"),
    ("preInstalledSw", "NA"),
    ("capacitystatus", "Used"),
    ("marketoption", "OnDemand"),
];

#[derive(Clone)]
pub struct Offer {
    pub machine: MachineType,
    pub has_local_disks: bool,
    /// Neither bare metal nor of the old Xen generations.
    pub is_ordinary: bool,
}

type Prices = Arc<BTreeMap<Name, Price>>;

pub struct Market {
    types: Memo<Option<Name>, Arc<BTreeMap<Name, Offer>>>,
    /// Spot prices, or on-demand ones.
    prices: Memo<(Option<Name>, bool), Prices>,
}

impl From<InstanceType> for Offer {
    fn from(listed: InstanceType) -> Self {
        let is_arm = listed.processor_info.supported_architectures.iter().any(|arch| arch.starts_with("arm64"));
        let mut gpus = listed.gpu_info.iter().flat_map(|info| info.gpus.iter());
        let gpu = gpus.find(|gpu| gpu.manufacturer == "NVIDIA" && gpu.count > 0);
        let machine = MachineType {
            cpu: Quantity::from_units(listed.v_cpu_info.default_v_cpus),
            memory: Quantity::from_units(listed.memory_info.size_in_mi_b << 20),
            family: listed.instance_type.split('.').next().map(Name::from),
            arch: Some(if is_arm { "arm64" } else { "amd64" }.into()),
            gpu: gpu.map(|gpu| Gpu {
                kind: format!("nvidia-{}", gpu.name.to_lowercase().replace(' ', "-")).into(),
                count: gpu.count,
            }),
            shared_core: listed.burstable_performance_supported,
            ..MachineType::default()
        };
        Self {
            machine,
            has_local_disks: listed.instance_storage_supported,
            is_ordinary: listed.hypervisor.is_some_and(|name| name == "nitro"),
        }
    }
}

impl Market {
    pub fn new() -> Self {
        // A private network may never reach the price list, and each try then takes seconds.
        let prices = Memo::new(Duration::from_hours(6)).retrying_after(Duration::from_mins(30));
        Self { types: Memo::new(Duration::from_hours(24)), prices }
    }

    pub async fn types(&self, api: &Api, only: Option<&Name>) -> Result<Arc<BTreeMap<Name, Offer>>, Fault> {
        let query = Query::ec2("DescribeInstanceTypes").list("InstanceType", only);
        let query = if only.is_some() { query } else { query.with("MaxResults", 100) };
        let read = async {
            let types: Vec<InstanceType> = api.list(Errand::POLL, query).await?;
            Ok(Arc::new(types.into_iter().map(|listed| (listed.instance_type.clone(), listed.into())).collect()))
        };
        self.types.get(only.cloned(), read).await
    }

    pub async fn offer(&self, api: &Api, name: &Name) -> Result<Offer, Fault> {
        let offer = self.types(api, Some(name)).await?.get(name).cloned();
        offer.ok_or_else(|| Fault::refused(format!("there is no instance type {name}")))
    }

    /// Empty if they cannot be read: the engine can do without.
    pub async fn prices(&self, api: &Api, only: Option<&Name>, spot: bool) -> Prices {
        let read = async {
            let prices = if spot { spot_prices(api, only).await? } else { on_demand_prices(api, only).await? };
            let prices = prices.into_iter().filter(|(_, price)| *price > 0.0);
            Ok(Arc::new(prices.filter_map(|(name, price)| Some((name, Price::try_from(price).ok()?))).collect()))
        };
        let unknown = |fault| warn_once(format!("some prices are unknown: {fault}"));
        self.prices.get((only.cloned(), spot), read).await.map_err(unknown).unwrap_or_default()
    }
}

/// The mean over the region's zones.
async fn spot_prices(api: &Api, only: Option<&Name>) -> Result<Vec<(Name, f64)>, Fault> {
    let query = Query::ec2("DescribeSpotPriceHistory").with("StartTime", now().whole_seconds());
    let query = query.list("ProductDescription", ["Linux/UNIX"]).list("InstanceType", only);
    let mut by_type: BTreeMap<Name, Vec<f64>> = BTreeMap::new();
    for SpotPrice { instance_type, spot_price } in api.list(Errand::POLL, query).await? {
        by_type.entry(instance_type).or_default().push(spot_price);
    }
    Ok(by_type.into_iter().map(|(name, prices)| (name, prices.iter().sum::<f64>() / prices.len() as f64)).collect())
}

async fn on_demand_prices(api: &Api, only: Option<&Name>) -> Result<Vec<(Name, f64)>, Fault> {
    let terms = PRODUCT
        .into_iter()
        .chain([("regionCode", &*api.region)])
        .chain(only.map(|name| ("instanceType", name.as_str())));
    let filters =
        &Vec::from_iter(terms.map(|(field, value)| json!({"Type": "TERM_MATCH", "Field": field, "Value": value})));
    let hourly = |text: &String| {
        let Product { product, terms } = serde_json::from_str(text).ok()?;
        let dimension = terms.on_demand.into_values().next()?.price_dimensions.into_values().next()?;
        Some((product.attributes.get("instanceType")?.clone(), dimension.price_per_unit.values().next()?.parse().ok()?))
    };
    all_pages(|token| async move {
        let mut body = json!({"ServiceCode": "AmazonEC2", "Filters": filters, "MaxResults": 100});
        token.into_iter().for_each(|token| body["NextToken"] = token.into());
        let page: Products = api.json(Service::Pricing, "AWSPriceListService.GetProducts", body).await?;
        Ok(Page { items: page.price_list.iter().filter_map(hourly).collect(), next: page.next_token })
    })
    .await
}
