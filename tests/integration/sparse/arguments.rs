//! Bad and extreme arguments that the reference cases leave out. None may panic.

use std::fmt::Debug;

use graphmill::sparse::{
    self, ALL, Array, BinaryOp, Coo, Csr, Device, Labor, On, Parts, Reduce, Result, Sampling,
    Tensor, Weights,
};

use super::gpu;

#[track_caller]
fn fails<T: Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

fn on_both(check: impl Fn(&Coo<i32>, &Device)) {
    for device in [Device::CPU, gpu()] {
        let m = Coo::new([2, 3], [0, 0, 1], [2, 1, 1]).unwrap();
        check(&m.to_device(&device).unwrap(), &device);
    }
}

#[test]
fn constructors_check_everything() {
    let m = Coo::new([2, 2], [0], [1]).unwrap();
    fails(Coo::from_parts(Parts { format: 2, ..m.clone().into_parts() }), "found 2");
    fails(m.with_data(Array::from([0]).to_device(&gpu()).unwrap()), "one device");
    fails(Coo::<i64>::new([usize::MAX, 1], [], []), "number of rows");
    fails(Tensor::<f32>::new([usize::MAX; 3], []), "size of a tensor");
    fails(Csr::new([2, 2], [0, 1], [1]), "`indptr` is 2, expected 3");
    fails(Csr::new([1, 2], [1, 1], [1]), "ascend from 0");
    fails(Csr::new([3, 2], [0, 2, 1, 2], [1, 0]), "ascend from 0");
    fails(Csr::new([1, 2], [0, 1], [2]), "a column is 2");
    fails(Csr::new([1, 2], [0, 2], [1, 0]).unwrap().with_sorted(true), "as sorted as");
}

#[test]
fn loading_trusts_no_length_and_minds_the_width() {
    let mut bytes = Vec::new();
    Coo::new([2, 2], [0], [1]).unwrap().save(&mut bytes).unwrap();
    fails(Coo::<i64>::load(&bytes[..]), "width in bits is 32, expected 64");
    fails(Csr::<i32>::load(&bytes[..]), "magic number");
    for end in 0..bytes.len() {
        fails(Coo::<i32>::load(&bytes[..end]), "cut short");
    }
    bytes[56..72].copy_from_slice([1u64 << 60, 1 << 62].map(u64::to_le_bytes).as_flattened());
    fails(Coo::<i32>::load(&bytes[..]), "cut short");
}

#[test]
fn results_too_large_to_index_or_to_hold_are_errors() {
    on_both(|m, device| {
        let how = Sampling::new(0).replace(true);
        fails(m.sample_rows([0, 1], 1 << 30, None, &how), "number of entries is 2147483648");
        fails(m.sample_rows([0, 1], i64::MAX, None, &how), "number of entries");
        let last = m.clone().with_data(Array::from([0, 1, i32::MAX]).to_device(device).unwrap());
        fails(Coo::union(&[m.clone(), last.unwrap()]), "an edge id is 2147483650");
        let tall = Coo::<i64>::new([1 << 62, 1], [], []).unwrap().to_device(device).unwrap();
        fails(tall.to_csr(), "cannot allocate");
        let x = Tensor::new([1, 1], [1]).unwrap().to_device(device).unwrap();
        fails(sparse::hash_rows(&x, usize::MAX, 7), "size of a tensor");
    });
    let loops = Coo::new([1, 1], vec![0; 50_000], vec![0; 50_000]).unwrap();
    fails(loops.line_graph(true), "number of entries is 2499950000");
    assert!(loops.line_graph(false).unwrap().is_empty());
    fails(
        sparse::flatten::<i64>(&[[4].into(), [0].into(), [0].into()], &[5, 1 << 62, 0], 3),
        "coordinate",
    );
    fails(sparse::expand_counts(&[[i64::MAX; 3].into()]), "number of entries");
}

#[test]
fn weights_and_seeds_are_checked() {
    on_both(|m, _| {
        let (weights, how) = (|last: f64| Weights::new([1.0, -0.0, last]), Sampling::new(0));
        for bad in [f64::NAN, -f64::NAN, f64::INFINITY, -1e-300] {
            fails(m.sample_rows([0], 1, Some(&weights(bad)), &how), "finite and not negative");
        }
        assert_eq!(m.sample_rows([0], ALL, Some(&weights(0.0)), &how).unwrap().col(), &[2]);
        fails(m.top_k([0], 1, Some(&weights(f64::NAN)), true), "NaN");
        fails(m.sample_rows_per_type([0], &[0], &[], &[], &how), "one or more types");
        fails(m.sample_rows_per_type([0], &[0, 2], &[1], &[Some(weights(1.0))], &how), "weights");
        fails(m.sample_rows([0], 1, None, &how.global_ids([0, 1], [0])), "global edge ids");
        let labor = |how: Labor| m.sample_labor([0], 1, None, &how);
        fails(labor(Labor::default().random_seed([1, 2, 3])), "one or two seeds");
        fails(labor(Labor::default().seed2_contribution(f64::NAN)), "contribution");
    });
}

#[test]
fn labor_ends_and_the_devices_agree_for_the_most_extreme_weights() {
    let m = Coo::new([2, 3], [0, 0, 0, 1], [2, 1, 0, 1]).unwrap();
    for weights in [[f64::MAX; 4], [5e-324; 4], [1e300, 1e-300, 0.0, 1.0]].map(Weights::new) {
        let how = Labor::default().random_seed([1]).iterations(-1);
        let sample = |m: &Coo<i32>| m.sample_labor([0, 1], 2, Some(&weights), &how).unwrap().matrix;
        assert_eq!(sample(&m.to_device(&gpu()).unwrap()), sample(&m));
    }
}

#[test]
fn products_take_empty_features_and_refuse_shapeless_ones() {
    on_both(|m, _| {
        let (hollow, scalar) = (Tensor::<f32>::new([2, 0], []), Tensor::new([], [1.0]));
        let (hollow, scalar) = (&hollow.unwrap(), &scalar.unwrap());
        assert_eq!(m.spmm(BinaryOp::CopyLhs(hollow), Reduce::Max).unwrap().out.shape(), [3, 0]);
        let dots = m.sddmm(BinaryOp::Dot(On::Row(hollow), On::Row(hollow))).unwrap();
        assert_eq!(dots, Tensor::new([3, 1], [0.0; 3]).unwrap());
        fails(m.spmm(BinaryOp::CopyLhs(scalar), Reduce::Sum), "shapes");
        fails(m.spmm(BinaryOp::Dot(hollow, hollow), Reduce::Sum), "dot product");
        let flat = &Tensor::new([2], [1.0, 2.0]).unwrap();
        fails(m.sddmm(BinaryOp::Dot(On::Row(flat), On::Row(flat))), "dot product");
    });
}

#[test]
fn lent_buffers_are_reset_in_place_and_only_where_they_were_used() {
    on_both(|_, device| {
        let mut held = [-1; 10];
        held[9] = 77;
        let mut buffers = [(); 2].map(|()| Array::from(held).to_device(device).unwrap());
        let place = |ids: &Array<i32>| (ids.device_address(), ids.as_slice().map(<[_]>::as_ptr));
        let places = buffers.each_ref().map(place);
        let mut reindex = |nodes: [i64; 2], neighbor| {
            let nodes = Array::from(nodes).to_device(device).unwrap();
            let (neighbors, counts) = ([[neighbor, 3].into()], [[1, 1].into()]);
            let block = sparse::reindex_with_buffers(nodes, &neighbors, &counts, &mut buffers);
            assert!(buffers.iter().all(|buffer| *buffer == held), "{buffers:?}");
            assert_eq!(buffers.each_ref().map(place), places);
            block
        };
        assert_eq!(reindex([3, 1], 8).unwrap().src, [2, 0]);
        fails(reindex([3, 3], 8), "node 3 is listed more than once");
        fails(reindex([3, 1], 10), "a node id is 10, outside 0..10");
        fails(reindex([3, 1], 9), "hold only -1");
    });
}

#[test]
fn relabelling_names_the_id_that_it_lacks() {
    on_both(|m, _| {
        fails(sparse::relabel([1, -1], &sparse::unique_in_order(m.col()).unwrap().1), "id -1");
        fails(sparse::relabel([1, 0], &sparse::unique_in_order(m.col()).unwrap().1), "id 0");
        fails(sparse::relabel([4], &sparse::unique_in_order([]).unwrap().1), "id 4");
    });
}
