//! Applies and deletes the objects of a scenario, as the API server would.

use plimsoll_engine::Observation;
use plimsoll_model::{Admission, Key, Kind, Object};

use super::World;
use crate::scenario::Entry;

impl World {
    pub(super) fn apply(&mut self, Entry { object, value, pace }: Entry) {
        match object {
            Object::Pod(pod) => self.apply_bare_pod(pod.key, value),
            Object::Node(mut node) => {
                node.ready |= value["status"]["conditions"].is_null();
                node.created = self.now;
                self.set_node(*node);
            }
            Object::Workload(workload) if workload.kind == Kind::DaemonSet => self.apply_daemon_set(*workload, &value),
            Object::Workload(workload) => self.apply_workload(*workload, &value, pace),
            Object::VolumeClaim(claim) => self.apply_claim(*claim),
            Object::DisruptionBudget(budget) => self.budgets.insert(*budget),
            Object::CapacityQuota(mut quota) => {
                match self.objects.get(&(Kind::CapacityQuota, Key::cluster(quota.name.clone()))) {
                    Some(Object::CapacityQuota(old)) => {
                        (quota.uid, quota.transitions) = (old.uid.clone(), old.transitions.clone());
                        quota.generation = old.generation + i64::from(old.rule != quota.rule);
                    }
                    _ => (quota.uid, quota.generation, quota.transitions) = (self.new_uid(), 1, Vec::new()),
                }
                self.quotas.entry(quota.name.clone()).or_default().0 = value;
                self.store(Object::CapacityQuota(quota));
            }
            Object::ComputeClass(mut class) => {
                match self.objects.get(&(Kind::ComputeClass, Key::cluster(class.name.clone()))) {
                    Some(Object::ComputeClass(old)) => {
                        (class.uid, class.transitions) = (old.uid.clone(), old.transitions.clone());
                        class.generation = old.generation + i64::from(old.spec != class.spec);
                    }
                    _ => (class.uid, class.generation, class.transitions) = (self.new_uid(), 1, Vec::new()),
                }
                self.classes.entry(class.name.clone()).or_default().0 = value;
                self.store(Object::ComputeClass(class));
            }
            Object::CapacityBuffer(mut buffer) => {
                match self.objects.get(&(Kind::CapacityBuffer, buffer.key.clone())) {
                    Some(Object::CapacityBuffer(old)) => {
                        (buffer.uid, buffer.created, buffer.transitions) =
                            (old.uid.clone(), old.created, old.transitions.clone());
                        buffer.generation = old.generation + i64::from(old.spec != buffer.spec);
                    }
                    _ => {
                        (buffer.uid, buffer.created, buffer.generation, buffer.transitions) =
                            (self.new_uid(), self.now, 1, Vec::new());
                    }
                }
                self.buffers.entry(buffer.key.clone()).or_default().0 = value;
                self.store(Object::CapacityBuffer(buffer));
            }
            Object::PodTemplate(mut template) => {
                template.metadata.generation = match self.objects.get(&(Kind::PodTemplate, template.metadata.key())) {
                    Some(Object::PodTemplate(old)) => {
                        old.metadata.generation + i64::from(old.template != template.template)
                    }
                    _ => 1,
                };
                self.store(Object::PodTemplate(template));
            }
            Object::ResourceQuota(quota) => self.apply_resource_quota(*quota),
            Object::CloudQuota(quota) => {
                self.cloud_quotas.insert(quota.name.clone(), *quota);
                self.changes.push(self.list_cloud_quotas());
            }
            other => self.store(other),
        }
    }

    /// Keeps an object that is neither a node nor a pod, and tells watchers.
    pub(super) fn store(&mut self, object: Object) {
        let id = object.identity();
        if self.objects.get(&id) == Some(&object) {
            return;
        }
        if Admission::KINDS.contains(&id.0) {
            self.admission.insert(object.clone());
            self.playback.admission_changed();
            self.stale_controllers.extend(self.controllers.keys().cloned());
        } else if !id.0.is_workload() && id.0 != Kind::ResourceQuota {
            self.snapshot.apply(object.clone());
            self.scheduler.queue.retry_all(None);
        }
        self.changes.push(Observation::Changed(object.clone()));
        self.objects.insert(id, object);
    }

    pub(super) fn unstore(&mut self, kind: Kind, key: Key) {
        if self.objects.remove(&(kind, key.clone())).is_some() {
            self.admission.remove(kind, &key);
            self.playback.admission_changed();
            self.snapshot.remove(kind, &key);
            self.changes.push(Observation::Deleted(kind, key));
        }
    }

    pub(super) fn delete(&mut self, kind: Kind, key: Key) {
        match kind {
            Kind::Pod => self.delete_pod(&key),
            Kind::Node => self.remove_node(&key.name),
            Kind::NodeGroup => self.remove_group(&key.name),
            Kind::DaemonSet => self.delete_daemon_set(&key),
            Kind::DisruptionBudget => self.budgets.remove(&key),
            Kind::CapacityQuota => drop(self.quotas.remove(&key.name)),
            Kind::ComputeClass => drop(self.classes.remove(&key.name)),
            Kind::CapacityBuffer => drop(self.buffers.remove(&key)),
            Kind::ResourceQuota => self.delete_resource_quota(&key),
            Kind::CloudQuota => {
                self.cloud_quotas.remove(&key.name);
                self.changes.push(self.list_cloud_quotas());
            }
            _ if kind.is_workload() => self.delete_workload(&(kind, key.clone())),
            _ => {}
        }
        self.unstore(kind, key);
    }
}
