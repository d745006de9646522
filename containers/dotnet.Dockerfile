# A built cell's own image, and a .NET SDK for the C# driver.
ARG BASE
FROM ${BASE}

COPY dotnet /opt/dotnet
# An SDK that the image's libraries cannot run is found out here, and not in every row.
RUN /opt/dotnet/dotnet --list-runtimes
