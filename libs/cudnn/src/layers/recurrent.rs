//! Runs recurrent networks. The lengths come from the descriptors, so their copy on the device is not read.

use super::rnn_data::{Data, DataDescriptor};
use super::rnn_descriptor::NetworkDescriptor;
use super::{is_packed, offer, pick, pointer};
use crate::arguments::{Address, Out};
use crate::descriptor::value;
use crate::handle::Handle;
use crate::types::*;
use crate::{Result, require, support};
use library_kernels::tensor::Tensor;
use library_operations::Queue;
use library_operations::layers::recurrent::{Cell, Network, Run};

fn trains(mode: cudnnForwardMode_t) -> Result<bool> {
    pick(mode.0, [false, true], "the mode is invalid")
}

/// A network and data that suit each other.
struct Call<'a> {
    network: Network,
    x: &'a Data,
}

impl<'a> Call<'a> {
    fn new(descriptor: NetworkDescriptor, of_x: &'a DataDescriptor) -> Result<Self> {
        let (network, x) = (descriptor.network()?, of_x.data()?);
        require(
            x.element == network.element,
            "x does not have the network's type",
        )?;
        require(
            x.width == network.inputs,
            "x does not have the network's input size",
        )?;
        require(
            !network.skips_input || network.inputs == network.hidden,
            "a skipped input does not have the hidden size",
        )?;
        Ok(Self { network, x })
    }

    /// Checks what every call has. The sizes are those of the weights and the workspace.
    fn queue(
        &self,
        handle: &Handle,
        y: &Data,
        workspace: Address,
        [weights, scratch]: [usize; 2],
    ) -> Result<Queue> {
        let Self { network, x } = self;
        require(
            y.element == x.element && y.sequences == x.sequences,
            "the types, layouts or lengths of x and y differ",
        )?;
        require(
            y.width == network.outputs(),
            "y does not have the network's output size",
        )?;
        require(
            weights >= network.weight_bytes(),
            "the weights have too little room",
        )?;
        require(
            scratch >= network.scratch_bytes(&x.sequences),
            "the workspace is too small",
        )?;
        handle.queue(workspace, scratch)
    }

    fn reserve(&self, address: Address, bytes: usize) -> Result<u64> {
        require(
            bytes >= self.network.reserve_bytes(&self.x.sequences),
            "the reserve is too small",
        )?;
        pointer(address)
    }

    /// Takes the hidden states and the memories, each with its descriptor and its source and result. Gives the sources
    /// and the results.
    fn states(&self, kinds: [(cudnnTensorDescriptor_t, [Address; 2]); 2]) -> Result<[[u64; 2]; 2]> {
        let network = &self.network;
        let count = 1 + usize::from(network.cell == Cell::Lstm);
        for ((descriptor, addresses), units) in kinds
            .into_iter()
            .zip([network.projected, network.hidden])
            .take(count)
        {
            if addresses == [Address(0); 2] {
                continue;
            }
            let states = value(descriptor)?.layout()?;
            let sizes = [
                network.layers * network.directions,
                self.x.sequences.samples(),
                units,
            ];
            let fits = states.sizes[..3] == sizes && states.sizes[3..].iter().all(|&it| it == 1);
            require(
                fits && states.element == network.element,
                "the states have the wrong sizes or type",
            )?;
            support(is_packed(states), "a state with gaps")?;
        }
        Ok([0, 1].map(|end| kinds.map(|kind| kind.1[end].0)))
    }
}

pub fn temporary_bytes(
    _: Handle,
    descriptor: NetworkDescriptor,
    mode: cudnnForwardMode_t,
    of_x: DataDescriptor,
    workspace: Option<Out<usize>>,
    reserve: Option<Out<usize>>,
) -> Result {
    let (Call { network, x }, trains) = (Call::new(descriptor, &of_x)?, trains(mode)?);
    offer(workspace, network.scratch_bytes(&x.sequences))?;
    offer(
        reserve,
        usize::from(trains) * network.reserve_bytes(&x.sequences),
    )
}

pub fn forward(
    handle: Handle,
    descriptor: NetworkDescriptor,
    mode: cudnnForwardMode_t,
    _lengths: Address,
    of_x: DataDescriptor,
    x: Address,
    of_y: DataDescriptor,
    y: Address,
    of_h: cudnnTensorDescriptor_t,
    hx: Address,
    hy: Address,
    of_c: cudnnTensorDescriptor_t,
    cx: Address,
    cy: Address,
    weight_bytes: usize,
    weights: Address,
    workspace_bytes: usize,
    workspace: Address,
    reserve_bytes: usize,
    reserve: Address,
) -> Result {
    let (call, of_y) = (Call::new(descriptor, &of_x)?, of_y.data()?);
    let queue = call.queue(&handle, of_y, workspace, [weight_bytes, workspace_bytes])?;
    let states = call.states([(of_h, [hx, hy]), (of_c, [cx, cy])])?;
    let reserve = (trains(mode)?.then(|| call.reserve(reserve, reserve_bytes))).transpose()?;
    let run = Run::new(&queue, call.network, &call.x.sequences)?;
    Ok(run.forward(
        pointer(weights)?,
        pointer(x)?,
        of_y.series(y)?,
        states,
        reserve,
    )?)
}

/// The reserve has all that it needs of y, hx and cx.
pub fn backward_data(
    handle: Handle,
    descriptor: NetworkDescriptor,
    _lengths: Address,
    of_y: DataDescriptor,
    _y: Address,
    dy: Address,
    of_x: DataDescriptor,
    dx: Address,
    of_h: cudnnTensorDescriptor_t,
    _hx: Address,
    dhy: Address,
    dhx: Address,
    of_c: cudnnTensorDescriptor_t,
    _cx: Address,
    dcy: Address,
    dcx: Address,
    weight_bytes: usize,
    weights: Address,
    workspace_bytes: usize,
    workspace: Address,
    reserve_bytes: usize,
    reserve: Address,
) -> Result {
    let call = Call::new(descriptor, &of_x)?;
    let queue = call.queue(
        &handle,
        of_y.data()?,
        workspace,
        [weight_bytes, workspace_bytes],
    )?;
    let states = call.states([(of_h, [dhy, dhx]), (of_c, [dcy, dcx])])?;
    let (dx, reserve) = (call.x.series(dx)?, call.reserve(reserve, reserve_bytes)?);
    let run = Run::new(&queue, call.network, &call.x.sequences)?;
    Ok(run.data_gradients(pointer(weights)?, pointer(dy)?, dx, states, reserve)?)
}

pub fn backward_weights(
    handle: Handle,
    descriptor: NetworkDescriptor,
    mode: cudnnWgradMode_t,
    _lengths: Address,
    of_x: DataDescriptor,
    x: Address,
    _of_h: cudnnTensorDescriptor_t,
    _hx: Address,
    of_y: DataDescriptor,
    _y: Address,
    weight_bytes: usize,
    gradients: Address,
    workspace_bytes: usize,
    workspace: Address,
    reserve_bytes: usize,
    reserve: Address,
) -> Result {
    let adds = pick(mode.0, [true, false], "the mode is invalid")?;
    let call = Call::new(descriptor, &of_x)?;
    let queue = call.queue(
        &handle,
        of_y.data()?,
        workspace,
        [weight_bytes, workspace_bytes],
    )?;
    let reserve = call.reserve(reserve, reserve_bytes)?;
    let run = Run::new(&queue, call.network, &call.x.sequences)?;
    let (x, gradients, real) = (pointer(x)?, pointer(gradients)?, call.network.element);
    if !adds {
        let count = call.network.weight_bytes() as i64 / real.bytes();
        queue.fill_tensor(Tensor::packed(gradients, real, &[count])?, 0.0)?;
    }
    Ok(run.add_weight_gradients(x, gradients, reserve)?)
}
