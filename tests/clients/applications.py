"""Use projects that import faiss or annoy themselves: applications.py {ours,theirs} FOLDER."""

import pickle
import sys
from pathlib import Path

import numpy as np

ROWS = np.random.default_rng(0).standard_normal((300, 8), np.float32)


def langchain(folder):
    from langchain_community.vectorstores import FAISS, Annoy
    from langchain_core.embeddings import Embeddings

    class Lookup(Embeddings):
        def embed_documents(self, texts):
            return [self.embed_query(text) for text in texts]

        def embed_query(self, text):
            return ROWS[int(text)].tolist()

    def ask(store, **options):
        found = store.similarity_search_with_score("299", k=5, **options)
        varied = store.max_marginal_relevance_search("298", k=3, fetch_k=200)
        return [(d.page_content, score) for d, score in found], [d.page_content for d in varied]

    texts, trusted = [str(i) for i in range(100)], {"allow_dangerous_deserialization": True}
    for options in ({}, {"normalize_L2": True}, {"distance_strategy": "MAX_INNER_PRODUCT"}):
        odd = [{"odd": i % 2} for i in range(60)]
        store = FAISS.from_texts(texts[:60], Lookup(), odd, ids=texts[:60], **options)
        store.add_texts(texts[60:80], ids=texts[60:80])
        yield ask(store), ask(store, filter={"odd": 1})
        store.delete(["0", *(text for text, _ in ask(store)[0][1:3] if text != "0")])
        yield ask(store)
        store.merge_from(FAISS.from_texts(texts[80:], Lookup(), **options))
        store.save_local(folder)
        yield ask(store), ask(FAISS.load_local(folder, Lookup(), **trusted, **options))
        content = store.serialize_to_bytes()
        yield ask(FAISS.deserialize_from_bytes(content, Lookup(), **trusted, **options))
    Annoy.from_texts(texts, Lookup()).save_local(folder)
    yield ask(Annoy.load_local(folder, Lookup(), **trusted), search_k=10**6)


def llama_index(folder):
    import faiss
    from llama_index.core.schema import TextNode
    from llama_index.core.vector_stores import VectorStoreQuery
    from llama_index.vector_stores.faiss import FaissMapVectorStore, FaissVectorStore

    def ask(store, k=5):
        found = store.query(VectorStoreQuery(ROWS[299].tolist(), similarity_top_k=k))
        return found.ids, found.similarities

    nodes = [TextNode(id_=f"n{i}", embedding=ROWS[i].tolist()) for i in range(50)]
    path = str(folder / "llama" / "store")
    store = FaissVectorStore(faiss.IndexFlatL2(8))
    yield store.add(nodes), ask(store), ask(store, 60)
    store.persist(path)
    yield ask(FaissVectorStore.from_persist_path(path))
    store = FaissMapVectorStore(faiss.IndexIDMap2(faiss.IndexFlatIP(8)))
    store.add(nodes[:40])
    store.delete_nodes(ask(store)[0][:2])
    store.add(nodes[40:])
    store.persist(path)
    yield ask(store), ask(FaissMapVectorStore.from_persist_path(path))


def datasets(folder):
    import faiss
    from datasets import Dataset

    for options in (
        {},
        {"metric_type": faiss.METRIC_INNER_PRODUCT, "batch_size": 64},
        {"string_factory": "IVF1,Flat", "train_size": 100, "faiss_verbose": False},
    ):
        table = Dataset.from_dict({"row": range(290), "vector": ROWS[:290]})
        table.add_faiss_index("vector", **options)
        scores, examples = table.get_nearest_examples("vector", ROWS[299], k=5)
        table.save_faiss_index("vector", folder / "datasets")
        table.drop_index("vector")
        table.load_faiss_index("vector", folder / "datasets")
        yield scores, examples["row"], tuple(table.search_batch("vector", ROWS[290:], k=3))


def implicit(folder):
    from implicit.ann.annoy import AnnoyModel
    from implicit.ann.faiss import FaissModel
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy import sparse

    plays = sparse.csr_matrix(np.random.default_rng(0).random((60, 200)) < 0.1, dtype=np.float32)
    for wrap, options in [
        (FaissModel, {"nlist": 4, "nprobe": 4}),
        (AnnoyModel, {"search_k": 10**6}),
    ]:
        factors = AlternatingLeastSquares(8, iterations=2, num_threads=1, random_state=0)
        model = wrap(factors, **options)
        model.fit(plays, show_progress=False)
        yield model.recommend(3, plays[3], N=5), model.similar_items(7, N=5)


if __name__ == "__main__":
    side, folder = sys.argv[1], Path(sys.argv[2])
    if side == "ours":
        from shortlist import compat

        compat.install("faiss")
        compat.install("annoy")
    results = {
        use.__name__: list(use(folder)) for use in (langchain, llama_index, datasets, implicit)
    }
    results["modules"] = [sys.modules[name].__name__ for name in ("faiss", "annoy")]
    (folder / "results").write_bytes(pickle.dumps(results))
