//! Scripted players, as yardsticks for trained ones. Each gives a discrete action, and knows the
//! goal only if its agent sees that.

use super::MOST;
use super::vector::Vector;
use super::world::{Body, World};

/// The steps for which a player imagines that it glides on after its action.
const BRAKING: usize = 3;

/// The action after which `body` glides to the place of least `cost`.
fn best_action(body: &Body, steps: usize, cost: impl Fn(Vector) -> f64) -> usize {
    let costs =
        (0..body.skill.action_count()).map(|action| (action, cost(body.foresee(action, steps))));
    costs.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(action, _)| action)
}

/// The distance from `place` to the nearest of `bodies`, once those have glided on.
fn coming_gap<'a>(place: Vector, bodies: impl IntoIterator<Item = &'a Body>) -> f64 {
    let gaps = bodies.into_iter().map(|body| (body.foresee(0, BRAKING) - place).length());
    gaps.fold(f64::INFINITY, f64::min)
}

/// Goes straight to `landmark`, and stops there.
pub fn reach(body: &Body, landmark: &Body) -> usize {
    best_action(body, BRAKING, |place| (landmark.position - place).length())
}

/// The first agent goes to the landmark that any other is about to be nearest to.
pub fn follow(world: &World) -> usize {
    let gap = |landmark: &Body| coming_gap(landmark.position, world.others(0));
    let nearest = world.landmarks.iter().min_by(|a, b| gap(a).total_cmp(&gap(b)));
    nearest.map_or(0, |landmark| reach(&world.agents[0], landmark))
}

/// The agents from `first` on take a landmark each, so that the sum of their distances is least.
pub fn cover(world: &World, agent: usize, first: usize) -> usize {
    let (agents, landmarks) = (&world.agents[first..], &world.landmarks);
    let takers =
        assign(agents.len(), |agent, landmark| agents[agent].distance(&landmarks[landmark]));
    let own = takers.iter().zip(landmarks).find(|&(&taker, _)| first + taker == agent);
    own.map_or(0, |(_, landmark)| reach(&world.agents[agent], landmark))
}

/// The row that each of `size` columns gets in the assignment of least `cost`, by the Hungarian
/// method (Kuhn 1955).
fn assign(size: usize, cost: impl Fn(usize, usize) -> f64) -> [usize; MOST + 1] {
    // The column `size` stands in for the row that is being placed, and the row `size` for none.
    let mut rows = [size; MOST + 1];
    let (mut row_prices, mut column_prices) = ([0.0; MOST + 1], [0.0; MOST + 1]);
    for new in 0..size {
        let (mut slacks, mut parents) = ([f64::INFINITY; MOST + 1], [size; MOST + 1]);
        let (mut is_reached, mut column) = ([false; MOST + 1], size);
        rows[size] = new;
        while rows[column] != size {
            is_reached[column] = true;
            let (row, mut nearest) = (rows[column], size);
            for other in (0..size).filter(|&other| !is_reached[other]) {
                let slack = cost(row, other) - row_prices[row] - column_prices[other];
                if slack < slacks[other] {
                    (slacks[other], parents[other]) = (slack, column);
                }
                if nearest == size || slacks[other] < slacks[nearest] {
                    nearest = other;
                }
            }
            let rise = slacks[nearest];
            for other in 0..=size {
                if is_reached[other] {
                    row_prices[rows[other]] += rise;
                    column_prices[other] -= rise;
                } else {
                    slacks[other] -= rise;
                }
            }
            column = nearest;
        }
        while column != size {
            (rows[column], column) = (rows[parents[column]], parents[column]);
        }
    }
    rows
}

/// A predator heads for where the nearest prey is going. Prey keep away from the nearest predator,
/// from obstacles and from the edge.
pub fn tag(world: &World, agent: usize, predators: usize) -> usize {
    let (body, (hunters, prey)) = (&world.agents[agent], world.agents.split_at(predators));

    best_action(body, BRAKING, |place| {
        let overlap = |obstacle: &Body| {
            (obstacle.radius + body.radius - (obstacle.position - place).length()).max(0.0)
        };
        let blocked: f64 = world.landmarks.iter().map(overlap).sum();
        let outside = (place.x.abs() - 0.9).max(0.0) + (place.y.abs() - 0.9).max(0.0);
        if agent < predators {
            blocked + coming_gap(place, prey)
        } else {
            blocked + (3.0 * outside - coming_gap(place, hunters))
        }
    })
}

#[cfg(test)]
mod tests {
    use swingup_core::{Env, Stream};

    use super::super::game::{ParticleGame, Rules};
    use super::super::recording::rest;
    use super::super::{
        AdversarySettings, CryptoSettings, PushSettings, SpreadSettings, TagSettings,
    };
    use super::assign;

    /// The mean of a measure over many episodes, in which agents that have no script rest.
    fn mean<R: Rules>(scripted: &str, measure: &str) -> f32 {
        let settings: R = toml::from_str(&format!("scripted = ['{scripted}']")).unwrap();
        let (mut game, mut rng) = (ParticleGame::new(&settings), Stream::new(1).rng());
        let mut observation = vec![0.0; game.spec().observations.size()];
        let episode = |_| {
            game.reset(&mut rng, &mut observation).unwrap();
            rest(&mut game, 25).1.into_iter().find(|(name, _)| *name == measure).unwrap().1
        };
        (0..400).map(episode).sum::<f32>() / 400.0
    }

    #[test]
    fn the_assignment_is_the_best_of_all() {
        let mut rng = Stream::new(1).rng();
        for _ in 0..50 {
            let costs = [(); 4].map(|()| [(); 4].map(|()| rng.uniform(0.0, 1.0)));
            let total =
                |rows: &[usize]| (0..4).map(|column| costs[rows[column]][column]).sum::<f64>();
            let all = (0..256).map(|code| [0, 2, 4, 6].map(|shift| (code >> shift) & 3));
            let orders = all.filter(|rows| (0..4).all(|row| rows.contains(&row)));
            let least = orders.map(|rows| total(&rows)).fold(f64::INFINITY, f64::min);
            assert_eq!(total(&assign(4, |row, column| costs[row][column])), least);
        }
    }

    #[test]
    fn each_script_does_its_job() {
        assert!(mean::<SpreadSettings>("all", "distance") < 0.1);
        assert!(mean::<AdversarySettings>("all", "agent_success") > 0.98);
        assert!((mean::<AdversarySettings>("all", "adversary_success") - 0.55).abs() < 0.1);
        assert!(mean::<PushSettings>("agent", "agent_success") > 0.9);
        assert!(mean::<PushSettings>("all", "adversary_frames") > 3.0);
        // Random players touch 0.44 times, and the prey's script saves it some of the chase's touches.
        let [resting, fleeing] =
            ["adversary", "all"].map(|own| mean::<TagSettings>(own, "touches"));
        assert!(fleeing > 3.0 && resting > fleeing + 1.0, "{resting}, {fleeing}");
        assert_eq!(mean::<CryptoSettings>("all", "bob_success"), 1.0);
        assert!((mean::<CryptoSettings>("all", "eve_success") - 0.5).abs() < 0.08);
    }

    #[test]
    fn a_script_for_nobody_is_refused() {
        let settings = TagSettings { scripted: vec!["prey".into()], ..TagSettings::default() };
        let reset = ParticleGame::new(&settings).reset(&mut Stream::new(1).rng(), &mut [0.0; 62]);
        assert!(reset.unwrap_err().to_string().contains("`env.scripted` names `prey`"));
    }
}
