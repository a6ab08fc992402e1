"""Recommend films, from MovieLens ratings to a laid-out page.

    pip install ".[io,ranking]"
    python examples/movielens.py FOLDER

FOLDER holds ratings.csv and movies.csv, which may be compressed, of GroupLens's ml-latest-small:
https://grouplens.org/datasets/movielens/
"""

import argparse
from pathlib import Path

import shortlist as sl
from shortlist import recommend

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("folder", type=Path)
parser.add_argument("--user", type=int, default=1)
arguments = parser.parse_args()


def path_of(name):
    return min(arguments.folder.glob(f"{name}*"), default=arguments.folder / name)


log = recommend.read_interactions(path_of("ratings.csv"))
movies = sl.io.read_table(path_of("movies.csv"))
titles = dict(zip(movies.ids("movieId"), movies.texts("title"), strict=True))
genres = {film: text.split("|") for film, text in zip(titles, movies.texts("genres"), strict=True)}


def show(heading, films):
    print(f"\n{heading}", *(titles[film] for film in films), sep="\n  ")


train, test = recommend.time_split(log, per_user=True)
print("Each user's latest fifth of ratings, held out:")
print(recommend.Pipeline().fit(train).report(test))

pipeline = recommend.Pipeline().fit(log)
for row in pipeline.page(arguments.user, genres, rows=3, k=4):
    show(f"{row.category}, for user {arguments.user}", row.ids)

toy_story, shrek, finding_nemo = 1, 4306, 6377
show(f"Like {titles[toy_story]}", pipeline.similar_items(toy_story, k=4).ids)
history = [toy_story, shrek, finding_nemo]
show("For a newcomer who watched three cartoons", pipeline.recommend(-1, k=4, history=history).ids)
