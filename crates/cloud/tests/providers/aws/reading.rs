use std::fs;

use plimsoll_cloud::Provider;
use plimsoll_cloud::aws::Aws;
use plimsoll_model::well_known::INSTANCE_TYPE;
use plimsoll_model::{Labels, MachineState, Name, Resources, SuspendBar};
use plimsoll_testbed::free_port;
use serde_json::json;

use super::script::{Script, ec2_error, error, group, groups, instances, ok};
use crate::web::Reply;
use crate::{environment, group_names, listed, machines};

fn describe_machines(script: &Script) {
    let data = "<launchTemplateData><instanceType>m5.xlarge</instanceType></launchTemplateData>";
    script.on(
        "DescribeLaunchTemplateVersions",
        [ok(format!("<R><launchTemplateVersionSet><item>{data}</item></launchTemplateVersionSet></R>"))],
    );
    let shape = "<R><instanceTypeSet><item><instanceType>m5.xlarge</instanceType>\
        <vCpuInfo><defaultVCpus>4</defaultVCpus></vCpuInfo>\
        <processorInfo><supportedArchitectures><item>x86_64</item></supportedArchitectures></processorInfo>\
        <memoryInfo><sizeInMiB>16384</sizeInMiB></memoryInfo></item></instanceTypeSet></R>";
    script.on("DescribeInstanceTypes", [ec2_error(503, "RequestLimitExceeded"), ok(shape)]);
    script.on("GetServiceQuota", [ok(json!({"Quota": {"Value": 64.0}}))]);
}

#[tokio::test]
async fn a_list_goes_on_past_an_empty_page_and_a_throttle_and_is_never_cut_short() {
    let (script, cloud) = Script::with_group(0, &[]).await;
    let pages = [
        groups(&group("a", 0, &[]), "a+b&amp;c"),
        groups("", "two"),
        error(400, "Throttling"),
        groups(&group("b", 0, &[]), ""),
    ];
    script.on("DescribeAutoScalingGroups", pages);
    assert_eq!(group_names(&cloud).await, ["a", "b"]);
    assert_eq!(script.sent("DescribeAutoScalingGroups", "NextToken"), ["", "a+b&c", "two", "two"]);
    for last in [error(400, "InvalidNextToken"), ok("<html/>"), groups("", "one")] {
        script.on("DescribeAutoScalingGroups", [groups(&group("a", 0, &[]), "one"), last]);
        assert!(cloud.groups().await.is_err());
    }
}

#[tokio::test]
async fn an_instance_in_standby_counts_and_has_ec2s_state() {
    use MachineState::{Creating, Deleting, Resuming, Running, Suspended, Suspending};
    let states =
        ["Pending", "Terminating", "EnteringStandby", "Standby", "Standby", "Standby", "Standby", "Warmed:Stopped"];
    let (script, cloud) = Script::with_group(1, &states).await;
    script.on(
        "DescribeInstances",
        [instances(&[("i-3", "stopping", ""), ("i-4", "stopped", ""), ("i-5", "pending", ""), ("i-6", "running", "")])],
    );
    assert_eq!(
        machines(&cloud, &"g".into()).await.1,
        [Creating, Deleting, Suspending, Suspending, Suspended, Resuming, Running]
    );
    assert_eq!(cloud.size(&"g".into()).await.unwrap().target, 6);
}

#[tokio::test]
async fn the_price_comes_from_the_price_list_and_hibernation_needs_its_template() {
    let (script, cloud) = Script::with_group(0, &[]).await;
    describe_machines(&script);
    let hourly = json!({"unit": "Hrs", "pricePerUnit": {"USD": "0.1920000000"}});
    let terms = json!({"OnDemand": {"A.B": {"priceDimensions": {"A.B.C": hourly}}}});
    let product = json!({"product": {"attributes": {"instanceType": "m5.xlarge"}}, "terms": terms});
    script.on(
        "GetProducts",
        [ok(json!({"PriceList": [], "NextToken": "more"})), ok(json!({"PriceList": [product.to_string()]}))],
    );
    let group = listed(&cloud, "g").await.unwrap();
    assert_eq!((group.price, group.suspend_bar), (Some(0.192), Some(SuspendBar::Provider)));
    assert!(script.sent("GetProducts", "body")[1].contains(r#""NextToken":"more""#));
}

#[tokio::test]
async fn vcpu_quotas_lose_only_what_others_use() {
    let (mut script, cloud) = Script::with_group(1, &["InService"]).await;
    describe_machines(&script);
    let running = [("i-0", "running", ""), ("i-a", "running", ""), ("i-b", "pending", ""), ("i-c", "running", "spot")];
    script.on("DescribeInstances", [instances(&running)]);
    let refusal = |code| Reply::With(400, json!({"__type": code, "Message": "no"}).to_string());
    script.on(
        "GetServiceQuota",
        [ok(json!({"Quota": {"Value": 64.0}})), refusal("NoSuchResourceException"), refusal("AccessDeniedException")],
    );
    script.on("GetAWSDefaultServiceQuota", [ok(json!({"Quota": {"Value": 5.0}}))]);
    let node = listed(&cloud, "g").await.unwrap().template.unwrap().labels;
    let rows = cloud.quotas().await.unwrap().into_iter();
    let rows = Vec::from_iter(rows.map(|row| (row.name, Resources::from(row.limits).cpu, row.selector.matches(&node))));
    let expected =
        [("Standard On-Demand vCPUs (L-1216C47A)", 56_000, true), ("Standard Spot vCPUs (L-34B43A08)", 1000, false)];
    assert_eq!(rows, expected.map(|(name, limit, selects)| (Name::from(name), limit, selects)));

    assert_eq!(script.open().await.quotas().await, Ok(Vec::new()), "a role that may not read them still scales");
    script.take_actions();
    script.settings.read_quotas = false;
    assert_eq!((script.open().await.quotas().await, script.take_actions()), (Ok(Vec::new()), Vec::new()));
}

#[tokio::test]
async fn the_on_demand_quota_leaves_out_nodes_that_only_look_on_demand() {
    let label = "<Tags><member><Key>k8s.io/cluster-autoscaler/node-template/label/karpenter.sh/capacity-type</Key>\
        <Value>spot</Value></member>";
    for (market, tags, is_held) in
        [("spot", "<Tags>", false), ("capacity-block", "<Tags>", false), ("spot", label, true)]
    {
        let (script, cloud) = Script::with_group(0, &[]).await;
        describe_machines(&script);
        script.on("DescribeAutoScalingGroups", [groups(&group("g", 0, &[]).replace("<Tags>", tags), "")]);
        let version = format!(
            "<R><launchTemplateVersionSet><item><launchTemplateData><instanceType>m5.xlarge</instanceType>\
             <instanceMarketOptions><marketType>{market}</marketType></instanceMarketOptions>\
             </launchTemplateData></item></launchTemplateVersionSet></R>"
        );
        script.on("DescribeLaunchTemplateVersions", [ok(version)]);
        let on_demand = cloud.quotas().await.unwrap().remove(0);
        assert_eq!(on_demand.selector.matches(&Labels::from_iter([(INSTANCE_TYPE, "m5.xlarge")])), is_held, "{market}");
    }
}

#[tokio::test]
async fn an_idle_survey_makes_two_calls_however_many_groups_and_nodes() {
    let (script, cloud) = Script::with_group(0, &[]).await;
    describe_machines(&script);
    let all = String::from_iter((0..20).map(|number| group(&format!("g{number}"), 50, &["InService"; 50])));
    script.on("DescribeAutoScalingGroups", [groups(&all, "")]);
    let survey = async || {
        let _ = (cloud.menu().await.unwrap(), cloud.quotas().await.unwrap());
        assert!(
            cloud.sizes(group_names(&cloud).await).await.iter().all(|(_, size)| size.as_ref().unwrap().target == 50)
        );
        script.take_actions()
    };
    survey().await;
    assert_eq!(survey().await, ["DescribeAutoScalingGroups"; 2]);
}

#[tokio::test]
async fn a_pods_role_is_assumed_and_its_failure_is_not_passed_over() {
    let (mut script, _) = Script::with_group(0, &[]).await;
    let token = tempfile::NamedTempFile::new().unwrap();
    fs::write(&token, "dummy-identity").unwrap();
    script.settings.environment.retain(|name, _| !name.contains("KEY"));
    let role = [
        ("AWS_ROLE_ARN", "arn:aws:iam::1:role/plimsoll"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", token.path().to_str().unwrap()),
    ];
    script.settings.environment.extend(environment(&role));
    let credentials = "<R><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>ASSUMED</AccessKeyId>\
        <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
        <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></R>";
    script.on("AssumeRoleWithWebIdentity", [error(400, "InvalidIdentityToken"), ok(credentials)]);
    let cloud = script.open().await;
    let error = cloud.size(&"g".into()).await.unwrap_err().message;
    assert!(error.contains("no usable credentials") && !error.contains("dummy-identity"), "{error}");
    assert!(cloud.size(&"g".into()).await.is_ok());
    assert!(script.sent("DescribeAutoScalingGroups", "signature")[0].contains("Credential=ASSUMED/"));
}

#[tokio::test]
async fn the_cloud_config_overrides_a_services_endpoint() {
    let (mut script, _) = Script::with_group(0, &[]).await;
    let (config, address) = (tempfile::NamedTempFile::new().unwrap(), &script.address);
    script.settings.cloud_config = Some(config.path().to_owned());
    script.settings.environment.insert("AWS_ENDPOINT_URL".to_owned(), format!("http://127.0.0.1:{}", free_port()));
    let text = format!(
        "\u{feff}[Global]\r\n  Zone=z\r\n[ServiceOverride \"1\"]\r\n  Service=autoscaling\r\n  \
         Region=us-east-1\r\n  URL=\"http://{address}\"\r\n  SigningRegion=far\r\n"
    );
    for line_end in ["\r\n", "\n", "\r"] {
        fs::write(&config, text.replace("\r\n", line_end)).unwrap();
        assert!(script.open().await.size(&"g".into()).await.is_ok(), "{line_end:?}");
        assert!(script.sent("DescribeAutoScalingGroups", "signature").last().unwrap().contains("/far/autoscaling/"));
    }
    fs::write(&config, "address: somewhere\n").unwrap();
    assert!(Aws::open(&script.settings).await.err().unwrap().contains("expected an INI file"));
}

#[tokio::test]
async fn https_goes_through_the_proxy() {
    let mut script = Script::start().await;
    let (server, proxy) = (format!("https://127.0.0.1:{}", free_port()), format!("http://{}", script.address));
    script.settings.environment.extend(environment(&[("AWS_ENDPOINT_URL", &server), ("https_proxy", &proxy)]));
    script.on("", [Reply::With(407, String::new())]);
    let error = script.open().await.groups().await.unwrap_err().message;
    assert!(error.contains("proxy authorization required"), "{error}");
}
