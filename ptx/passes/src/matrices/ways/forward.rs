//! Keeps more of what is computed from a product's results in the target's layout, such as the sums of rows
//! in attention, which feed no product.

use super::super::linear::shuffle_operands;
use super::{Id, Members, Planner};
use ptx_ir::{Op, Value};

/// Bounds the search among the users of one value.
const MOST_USERS: usize = 256;

impl Planner<'_> {
    pub(super) fn follow_residents(&mut self) {
        while let Some(id) = self.new_residents.pop_front() {
            let bundle = &self.plan.bundles[id];
            let (first, spread) = (bundle.members[0], bundle.spread.clone());
            if spread.is_identity() {
                continue;
            }
            for user in self.users[first].clone().into_iter().take(MOST_USERS) {
                if let Some(members) = self.twins(id, user).filter(|it| self.pays(it)) {
                    self.demand(members, &spread);
                    self.explore_all();
                }
            }
        }
    }

    /// For each member of a bundle, the user that does with it what `lead` does with the first.
    fn twins(&self, id: Id, lead: Value) -> Option<Members> {
        let (function, members) = (self.function, &self.plan.bundles[id].members);
        let inst = &function[lead];
        let is_free = |value: &Value| !self.plan.residents.contains_key(value);
        let can_move =
            inst.op.is_pure() || inst.op == Op::Parameter || shuffle_operands(inst).is_some();
        (can_move && is_free(&lead)).then_some(())?;
        let mut found = Members::from_slice(&[lead]);
        for &member in &members[1..] {
            let rate = |&other: &Value| {
                let (leads, (others, score)) = match inst.op {
                    Op::Parameter => (&self.sources[lead][..], (self.sources[other][..].into(), 0)),
                    _ => (&inst.args[..], self.matched(lead, other)),
                };
                let mut pairs = leads.iter().zip(&others);
                pairs
                    .any(|it| it == (&members[0], &member))
                    .then_some((-score, other))
            };
            let candidates = self.users[member].iter().take(MOST_USERS);
            let alike = candidates.filter(|&it| is_free(it) && self.are_alike(lead, *it));
            found.push(alike.filter_map(rate).min_by_key(|it| it.0)?.1);
        }
        Some(found)
    }

    /// In a loop, anything beats shuffling sums in each turn. After it, only what needs no more shuffles.
    fn pays(&self, members: &[Value]) -> bool {
        let is_in_loop = |block| self.presence.flow.loops.innermost(block).is_some();
        let is_at_hand = |operand: Members| {
            let mut others = operand[1..].iter();
            others.all(|&it| self.likeness(operand[0], it) > 1)
        };
        self.presence.homes[members[0]].is_some_and(is_in_loop)
            || self.operands(members).into_iter().all(is_at_hand)
    }
}
