//! The wrapper on the real loader, and the rules that the stand-in driver enforces.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "../examples/saxpy/kernel.rs"]
mod kernel;

use level_zero::sys::ze_error_t;
use level_zero::*;
use std::time::Duration;

const INSIDE: &str = "LEVEL_ZERO_TEST_IS_SIMULATED";

/// Runs the calling test again on the stand-in. With a `complaint`, that must end it so.
fn simulated(complaint: Option<&str>, test: impl FnOnce(&Context, Device) -> Result<()>) {
    if std::env::var_os(INSIDE).is_some() {
        let driver = Driver::all().unwrap()[0];
        return test(&Context::new(driver).unwrap(), driver.devices().unwrap()[0]).unwrap();
    }
    let mut again = sim_launch::level_zero::command(std::env::current_exe().unwrap()).unwrap();
    again.args([
        "--exact",
        "--nocapture",
        std::thread::current().name().unwrap(),
    ]);
    let output = again.env(INSIDE, "1").output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.success(), complaint.is_none(), "{said}");
    assert!(said.contains(complaint.unwrap_or("1 passed")), "{said}");
}

#[test]
fn the_example_runs() {
    let mut cargo = sim_launch::level_zero::command(env!("CARGO")).unwrap();
    let output = cargo
        .args(["run", "-q", "-p", "level_zero", "--example", "saxpy"])
        .output()
        .unwrap();
    assert!(output.stdout.starts_with(b"saxpy is right"), "{output:?}");
}

#[test]
fn a_guard_waits_when_it_is_dropped() {
    simulated(None, |context, device| {
        let pool = EventPool::new(context, 2)?;
        let (go, mut done) = (pool.event()?, pool.event()?);
        assert!(pool.event().is_err());
        let buffer = Buffer::from_slice(context, Placement::Shared(device), &[0_u16; 5])?;
        let mut list = CommandList::new(context, device)?;
        list.wait(&go)?;
        list.fill(&buffer, 7)?;
        list.signal(&done)?;
        let queue = Queue::new(context, device, Priority::High)?;
        // SAFETY: there is no kernel, and the buffer is read after the guard has gone.
        let guard = unsafe { queue.execute(list) }?;
        assert!(!guard.is_done()?);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(50));
                go.signal()
            });
            drop(guard);
            assert_eq!(buffer.to_vec(), Ok(vec![7; 5]));
        });
        assert!(done.is_signalled()?);
        done.reset()?;
        assert!(!done.is_signalled()?);
        Ok(())
    });
}

#[test]
fn modules_give_their_log_and_their_native_code() {
    simulated(None, |context, device| {
        let mut spirv = kernel::spirv();
        let native = Module::from_spirv(context, device, &spirv, "")?
            .0
            .native_code()?;
        let (module, _) = Module::from_native(context, device, &native)?;
        assert_eq!(module.kernel_names()?, ["saxpy"]);
        assert_eq!(
            module.kernel("other").unwrap_err().status(),
            Some(ze_error_t::INVALID_KERNEL_NAME)
        );
        spirv.truncate(spirv.len() - 4);
        let failure = Module::from_spirv(context, device, &spirv, "").unwrap_err();
        assert!(matches!(failure, Error::Build(log) if log.contains("OpFunctionEnd")));
        Ok(())
    });
}

#[test]
fn buffers_refuse_what_they_cannot_do_and_survive_a_raw_round_trip() {
    simulated(None, |context, device| {
        let on_device = Buffer::<u8>::new(context, Placement::Device(device), 5 << 30)?;
        assert!(
            Buffer::<u8>::new(context, Placement::Device(device), 1)?
                .to_vec()
                .is_err()
        );
        assert!(Buffer::<u64>::new(context, Placement::Host, usize::MAX).is_err());
        let raw = Buffer::from_slice(context, Placement::Host, b"ab")?.into_ffi();
        // SAFETY: it has just been given up.
        let mut buffer = unsafe { Buffer::from_ffi(context, Placement::Host, raw, 2) }?;
        assert!(buffer.write(b"abc").is_err());
        assert!(
            CommandList::new(context, device)?
                .copy(&buffer, &on_device)
                .is_err()
        );
        assert_eq!(buffer.to_vec()?, b"ab");
        Ok(())
    });
}

#[test]
fn the_validation_layer_is_on() {
    simulated(None, |context, _| {
        // SAFETY: a null pointer is refused, which the stand-in alone would not do.
        let result = unsafe {
            loader()?.zeMemAllocHost(
                context.as_ffi(),
                std::ptr::null(),
                8,
                0,
                std::ptr::null_mut(),
            )
        };
        assert_eq!(result, Err(ze_error_t::INVALID_NULL_POINTER));
        Ok(())
    });
}

#[test]
fn the_stand_in_refuses_a_host_pointer_as_an_argument() {
    simulated(Some("needs memory from the driver"), |context, device| {
        let (module, _) = Module::from_spirv(context, device, &kernel::spirv(), "")?;
        module
            .kernel("saxpy")?
            .set_value(0, [1.0_f32].as_ptr() as usize)
    });
}

#[test]
fn the_stand_in_refuses_a_large_buffer_without_its_option() {
    simulated(Some("above 4 GiB"), |context, device| {
        let (module, _) = Module::from_spirv(context, device, &kernel::spirv(), "")?;
        let buffer = Buffer::<u8>::new(context, Placement::Device(device), 5 << 30)?;
        let saxpy = module.kernel("saxpy")?;
        saxpy.set_buffer(0, &buffer)?;
        saxpy.set_buffer(1, &buffer)?;
        saxpy.set_value(2, 1_f32)?;
        saxpy.set_group_size([1; 3])?;
        CommandList::new(context, device)?.launch(&saxpy, [1; 3])
    });
}

#[test]
fn the_stand_in_refuses_commands_without_an_order() {
    simulated(Some("nothing orders a command"), |context, device| {
        let (pool, buffer) = (
            EventPool::new(context, 1)?,
            Buffer::<u8>::new(context, Placement::Host, 1)?,
        );
        let (never, mut list) = (
            pool.event()?,
            ImmediateList::new(context, device, Priority::Normal)?,
        );
        let fill = Command::Fill {
            to: buffer.as_ffi(),
            pattern: &[0],
            bytes: 1,
        };
        // SAFETY: the first never runs, and the second ends the process.
        unsafe {
            list.submit(fill, &[&never], None)
                .and(list.submit(fill, &[], None))
        }
    });
}
