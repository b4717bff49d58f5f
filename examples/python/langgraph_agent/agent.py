"""A graph on the LangGraph server that announces itself. Run `langgraph dev` in this directory."""

import os

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from starlette.applications import Starlette

from a2a_rollcall import AnnounceMiddleware

# The server derives this id from the graph's name. `POST /assistants/search` lists it.
ASSISTANT_ID = "ad9ed5c2-3f64-5e4b-988a-68c8bea3fbc9"
# `langgraph dev` sets the variable.
URL = f"{os.environ['LANGGRAPH_API_URL']}/a2a/{ASSISTANT_ID}"


def count_characters(state: MessagesState) -> MessagesState:
    return {"messages": [AIMessage(f"{len(state['messages'][-1].text)} characters")]}


graph = (
    StateGraph(MessagesState)
    .add_node(count_characters)
    .add_edge(START, "count_characters")
    .compile()
)

# The server adds its routes and its lifespan to this application: see `http.app` in langgraph.json.
app = Starlette()
app.add_middleware(AnnounceMiddleware, URL, capabilities=["count-characters"])
