"""The query strings of the archive's routes. Their names are those of the CLI's options."""

from pydantic import BaseModel, ConfigDict, Field

from moorage.api.archive import Archive, FilterArguments
from moorage.archive.search.ranking import Sort
from moorage.archive.views import SearchResults

_MOST_PER_PAGE = 1000


class Query(BaseModel):
    # A misspelt filter would otherwise quietly give everything.
    model_config = ConfigDict(extra="forbid")


class Read(Query):
    all: bool = False


class Downloaded(Query):
    conversation: str
    format: str


class Filtered(Query):
    provider: str | None = None
    account: str | None = None
    project: str | None = None
    model: str | None = None
    since: str | None = None
    until: str | None = None

    def filters(self) -> FilterArguments:
        return FilterArguments(
            provider=self.provider,
            account=self.account,
            project=self.project,
            model=self.model,
            since=self.since,
            until=self.until,
        )


class Listed(Filtered):
    limit: int = Field(20, ge=0, le=_MOST_PER_PAGE)
    offset: int = Field(0, ge=0, lt=2**31)


class Searched(Listed, Read):
    q: str = ""
    role: str | None = None
    sort: Sort = "relevance"

    def results(self, archive: Archive) -> SearchResults:
        return archive.search(
            self.q,
            role=self.role,
            everything=self.all,
            sort=self.sort,
            limit=self.limit,
            offset=self.offset,
            **self.filters(),
        )
