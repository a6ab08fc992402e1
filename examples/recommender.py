"""Train a recommender on a file of ratings, and serve it from another process.

    pip install ".[io,ranking]"
    python examples/recommender.py train RATINGS.csv MODEL
    python examples/recommender.py serve MODEL USER...

RATINGS has columns named like userId, movieId, rating and timestamp, as MovieLens's files do.
"""

import argparse

import shortlist as sl
from shortlist import recommend


def train(arguments):
    log = recommend.read_interactions(arguments.ratings)
    past, latest = recommend.time_split(log, per_user=True)
    print("Popularity:", recommend.Popularity().fit(past).evaluate(latest, metrics=["ndcg@10"]))
    print(recommend.Pipeline().fit(past).report(latest))
    recommend.Pipeline().fit(log).save(arguments.model)


def serve(arguments):
    pipeline = sl.load(arguments.model)
    as_id = str if pipeline.user_ids_.dtype == object else int
    for user in arguments.users:  # one who was not in the ratings starts from popular items
        print(user, *pipeline.recommend(as_id(user), k=5).ids)


parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
commands = parser.add_subparsers(required=True)
training, serving = commands.add_parser("train"), commands.add_parser("serve")
training.add_argument("ratings")
training.add_argument("model")
training.set_defaults(run=train)
serving.add_argument("model")
serving.add_argument("users", nargs="+")
serving.set_defaults(run=serve)
arguments = parser.parse_args()
arguments.run(arguments)
