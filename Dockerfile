FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/oar ./cmd/oar

# Node installs Claude Code, and is there for agents too. Add the tools that your projects need.
FROM node:22-bookworm-slim
RUN apt-get update \
	&& apt-get install -y --no-install-recommends ca-certificates curl git openssh-client procps \
	&& rm -rf /var/lib/apt/lists/*
# The version that the tests drive.
ARG CLAUDE_CODE_VERSION=2.1.328
RUN npm install --global "@anthropic-ai/claude-code@$CLAUDE_CODE_VERSION" && npm cache clean --force
COPY --from=build /out/oar /usr/local/bin/oar

# The volume is the user's home, so it holds the data folder, the workspaces, and the agents'
# logins and sessions.
RUN usermod --login oar --home /data node && groupmod --new-name oar node && install -d -o oar -g oar /data
USER oar
WORKDIR /data
VOLUME /data
ENV HOME=/data OAR_ADDR=0.0.0.0:3333 DISABLE_AUTOUPDATER=1
EXPOSE 3333
ENTRYPOINT ["oar"]
CMD ["serve"]
