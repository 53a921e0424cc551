//! A GPU's check of itself, so that one that computes wrongly is absent and signs no evidence for a slash.

use crate::{ClassParameters, Hash, LeafOpening, Phase, ProverError, Sample, chacha, tree, work};

const SAMPLES: u64 = 64;

/// Checks one step as the verifier would. `run` takes a chain value and leaves, and gives the step's root
/// and those leaves' openings.
pub(crate) fn check_step(
    class: &ClassParameters,
    fill_key: &Hash,
    phase: Phase,
    run: impl FnOnce(&Hash, &[u64]) -> Result<(Hash, Vec<LeafOpening>), ProverError>,
) -> Result<(), ProverError> {
    let chain_value = fill_key;
    let samples: Vec<Sample> = (0..SAMPLES)
        .map(|number| chacha::draw(fill_key, 1, number))
        .map(|[word, _]| Sample { step: 0, index: chacha::scale(word, class.values_per_step(phase)) })
        .collect();
    let (root, openings) = run(chain_value, &samples.iter().map(Sample::leaf).collect::<Vec<_>>())?;
    let is_right = |(sample, LeafOpening { values, path }): (&Sample, &LeafOpening)| {
        values[sample.offset_in_leaf()] == work::value(class, fill_key, phase, chain_value, sample.index)
            && tree::root_from_path(tree::hash_leaf(values), sample.leaf(), path) == root
    };
    if openings.len() != samples.len() || !samples.iter().zip(&openings).all(is_right) {
        return Err(ProverError::Hardware(format!("the GPU gave a wrong result in a {phase} step")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ImpostorProver, Prover, ReferenceProver};

    fn passes(prover: &dyn Prover, phase: Phase, damage: fn(&mut Hash)) -> bool {
        let (class, key) = (ClassParameters::LOCAL_CPU, [1; 32]);
        let mut processor = prover.fill(0, &class, &key, &|| false).unwrap();
        let run = |chain_value: &Hash, leaves: &[u64]| {
            let mut root = processor.step(phase, chain_value)?;
            damage(&mut root);
            Ok((root, processor.open(phase, chain_value, leaves)?))
        };
        check_step(&class, &key, phase, run).is_ok()
    }

    #[test]
    fn a_wrong_value_or_a_wrong_root_is_noticed() {
        for phase in [Phase::Memory, Phase::Compute] {
            assert!(passes(&ReferenceProver, phase, |_| {}));
            assert!(!passes(&ReferenceProver, phase, |root| root[0] ^= 1));
            assert!(!passes(&ImpostorProver, phase, |_| {}));
        }
    }
}
