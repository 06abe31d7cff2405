//! Devices, page-locked memory and streams, as the driver itself sees them.

use cudarc::driver::{CudaContext, sys};
use graphmill::sparse::{Array, Coo, Device, Error, Sorted, Stream};

use super::gpu;

fn matrix() -> Coo<i64> {
    Coo::new([3, 3], [2, 0, 1], [0, 1, 1]).unwrap().with_data([5, 3, 4]).unwrap()
}

fn start(array: &Array<i64>) -> *const i64 {
    array.as_slice().unwrap().as_ptr()
}

fn is_locked(address: *const i64) -> bool {
    // SAFETY: the driver writes one integer, and only looks the address up.
    unsafe { sys::cuMemHostGetFlags(&mut 0, address.cast_mut().cast()) }.result().is_ok()
}

#[test]
fn a_matrix_is_copied_only_to_another_device() {
    let (m, gpu) = (matrix().sort(Sorted::ByRow).unwrap(), gpu());
    assert_eq!(start(m.to_device(&Device::CPU).unwrap().row()), start(m.row()));
    let there = m.pinned().unwrap().to_device(&gpu).unwrap();
    assert!(there == m && there.device() == gpu && !there.is_pinned());
    assert_eq!(there.to_device(&gpu).unwrap().row().device_address(), there.row().device_address());
    assert_eq!(there.to_csr().unwrap().to_device(&Device::CPU).unwrap(), m.to_csr().unwrap());
    assert!(matches!(there.pinned(), Err(Error::InvalidArgument { .. })));
    assert!(Device::cuda(1000).unwrap_err().to_string().contains("no usable GPU numbered 1000"));
}

#[test]
fn pinning_locks_the_arrays_where_they_are() {
    let (_gpu, mut m) = (gpu(), matrix());
    let addresses = |m: &Coo<i64>| [m.row(), m.col(), m.data().unwrap()].map(start);
    let before = addresses(&m);
    for pinned in [false, true, true, false, false] {
        if pinned { m.pin() } else { m.unpin() }.unwrap();
        assert_eq!((m.is_pinned(), addresses(&m)), (pinned, before));
        assert_eq!(before.map(is_locked), [pinned; 3]);
    }

    let mut copy = m.pinned().unwrap();
    assert!(copy == m && copy.is_pinned() && !m.is_pinned() && !is_locked(before[0]));
    assert_eq!(addresses(&copy.pinned().unwrap()), addresses(&copy));
    copy.sort_in_place(Sorted::ByRow).unwrap();
    assert!(copy.is_pinned() && is_locked(start(copy.row())));
    let [row, ..] = copy.into_parts().arrays;
    assert!(!is_locked(row.into_vec().unwrap().as_ptr()));
    assert!(is_locked(start(m.to_csr().unwrap().pinned().unwrap().indptr())));
}

#[test]
fn pinning_an_empty_matrix_only_flips_its_state() {
    for device in [Device::CPU, gpu()] {
        let mut m = Coo::<i32>::new([2, 2], [], []).unwrap().to_device(&device).unwrap();
        assert!(!m.is_pinned() && m.pinned().unwrap().is_pinned());
        m.pin().unwrap();
        assert_eq!(m.to_device(&gpu()).unwrap().is_pinned(), device.is_gpu());
        m.unpin().unwrap();
        assert!(!m.is_pinned());
    }
}

#[test]
fn a_recorded_stream_sees_the_arrays_and_delays_their_release() {
    let (gpu, context) = (gpu(), CudaContext::new(0).unwrap());
    let stream = Stream::new(&gpu).unwrap();
    // SAFETY: it is written before it is read.
    let mut copy = unsafe { context.alloc_pinned::<i64>(3) }.unwrap();
    copy.as_mut_slice().unwrap().fill(-1);

    // The kernel that writes `row` is still queued when the copy is.
    let m = matrix().to_device(&gpu).unwrap().reorder([1, 2, 0], [0, 1, 2]).unwrap();
    m.record_stream(&stream).unwrap();
    let (to, from) = (copy.as_mut_ptr().unwrap().cast(), m.row().device_address().unwrap());
    // SAFETY: both have 24 bytes, and the stream has been recorded.
    unsafe { sys::cuMemcpyDtoHAsync_v2(to, from, 24, stream.as_raw().cast()) }.result().unwrap();
    drop(m);
    gpu.synchronize().unwrap();
    assert_eq!(copy.as_slice().unwrap(), [0, 1, 2], "the release waits for the copy");
    stream.synchronize().unwrap();

    assert!(matrix().record_stream(&stream).is_err() && Stream::new(&Device::CPU).is_err());
}
