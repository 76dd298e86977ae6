//! Computes `y += a * x` on the first GPU: `cargo run -p level_zero --example saxpy`.
//! Without one, put `cargo xtask sim level-zero --` in front.

mod kernel;

use level_zero::{Buffer, CommandList, Context, Driver, Module, Placement, Priority, Queue};

const GROUPS: u32 = 16;
const GROUP_SIZE: u32 = 64;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let driver = *Driver::all()?.first().ok_or("there is no driver")?;
    let device = *driver.devices()?.first().ok_or("there is no device")?;
    let context = Context::new(driver)?;
    let (module, _log) = Module::from_spirv(&context, device, &kernel::spirv(), "")?;

    let numbers = Vec::from_iter((0..GROUPS * GROUP_SIZE).map(|index| index as f32));
    let on_host = Buffer::from_slice(&context, Placement::Host, &numbers)?;
    let x = Buffer::new(&context, Placement::Device(device), numbers.len())?;
    let y = Buffer::new(&context, Placement::Device(device), numbers.len())?;

    let saxpy = module.kernel("saxpy")?;
    saxpy.set_buffer(0, &y)?;
    saxpy.set_buffer(1, &x)?;
    saxpy.set_value(2, 3_f32)?;
    saxpy.set_group_size([GROUP_SIZE, 1, 1])?;

    let mut list = CommandList::new(&context, device)?;
    list.copy(&x, &on_host)?;
    list.fill(&y, 0.5)?;
    list.launch(&saxpy, [GROUPS, 1, 1])?;
    list.copy(&on_host, &y)?;

    let queue = Queue::new(&context, device, Priority::Normal)?;
    // SAFETY: the kernel has a thread for each element, and the host reads only after the wait.
    unsafe { queue.execute(list) }?.wait()?;

    let expected = Vec::from_iter(numbers.iter().map(|x| 0.5 + 3.0 * x));
    if on_host.to_vec()? != expected {
        return Err("the result is wrong".into());
    }
    println!("saxpy is right on {}", device.name()?);
    Ok(())
}
