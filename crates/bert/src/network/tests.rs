//! One layer of random weights. The real models are compared with ONNX Runtime where their files are fetched.

use fastrand::Rng;

use super::*;

type Tensor = (String, Vec<u8>);

/// The tensors of a network of one layer, by name.
fn random_file(rng: &mut Rng, quantised: bool) -> Vec<Tensor> {
    let mut file = Vec::new();
    let mut bytes = rng.fork();
    let mut floats =
        |count, size: f32| (0..count).flat_map(|_| ((rng.f32() - 0.4) * size).to_le_bytes()).collect();
    for (table, rows) in [("word", 50), ("position", MAX_TOKENS), ("token_type", 2)] {
        file.push((format!("embeddings.{table}_embeddings.weight"), floats(rows * WIDTH, 1.0)));
    }
    for norm in ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"] {
        file.extend(["weight", "bias"].map(|part| (format!("{norm}.LayerNorm.{part}"), floats(WIDTH, 2.0))));
    }
    let square = ["self.query", "self.key", "self.value", "output.dense"]
        .map(|part| (format!("attention.{part}"), WIDTH, WIDTH));
    let others = [("intermediate.dense".into(), WIDTH, WIDE), ("output.dense".into(), WIDE, WIDTH)];
    for (part, inputs, outputs) in square.into_iter().chain(others) {
        let name = |ending| format!("encoder.layer.0.{part}.{ending}");
        file.push((name("bias"), floats(outputs, 1.0)));
        if quantised {
            file.push((name("weight_scale"), floats(outputs, 0.004)));
            file.push((
                name("weight_quantized"),
                (0..inputs * outputs).map(|_| bytes.i8(-64..=64) as u8).collect(),
            ));
        } else {
            file.push((name("weight"), floats(inputs * outputs, 0.2)));
        }
    }
    file
}

fn load(file: &[Tensor]) -> Option<Encoder> {
    let named = file.iter().map(|(name, bytes)| (name.clone(), &bytes[..])).collect();
    Encoder::load(&Tensors { named, by_output: false }, "", 1)
}

#[test]
fn a_result_depends_on_neither_the_batch_nor_the_kernel() {
    let mut rng = Rng::with_seed(3);
    for quantised in [true, false] {
        let mut encoder = load(&random_file(&mut rng, quantised)).unwrap();
        let sequence = |length| Sequence { ids: (0..length).map(|_| rng.u32(..50)).collect(), first_part: 5 };
        let batch = [65, 2, 32, 13].map(sequence);
        let alone: Vec<_> = batch.chunks(1).flat_map(|one| encoder.sums(one)).collect();
        assert!(alone.iter().flatten().all(|value| value.is_normal()) && encoder.sums(&[]).is_empty());
        for kernel in Kernel::available() {
            encoder.kernel = kernel;
            let sums = encoder.sums(&batch);
            let close = sums.iter().flatten().zip(alone.iter().flatten()).all(|(a, b)| (a - b).abs() < 0.1);
            assert!(if kernel.is_fused() { sums == alone } else { close }, "{kernel:?}");
        }
    }
}

#[test]
fn weights_that_are_missing_short_or_too_large_for_the_kernels_are_refused() {
    let file = random_file(&mut Rng::with_seed(4), true);
    let damages: [fn(&mut Tensor); 3] =
        [|last| last.0.clear(), |last| last.1.truncate(8), |last| last.1[9] = 65];
    for damage in damages {
        let mut file = file.clone();
        damage(file.last_mut().unwrap());
        assert!(load(&file).is_none());
    }
}
